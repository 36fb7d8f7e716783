#include "engine/onnx/reuse.h"

/* An operand's memory is held for at most so many steps, lest it add to the peak. */
enum { MAX_IDLE_STEPS = 8 };

typedef struct {
    size_t first, last; /* steps, from 1 */
} lifetime;

/* The nth that the step uses, or NULL. The one after its arguments is its result. */
static rf_onnx_storage *operand_of(const rf_onnx_step *step, int n) {
    const rf_onnx_storage *s =
        n < RF_ONNX_ARGUMENTS ? step->arguments[n].storage : step->result.storage;
    return s && s->shift && !s->is_scaled ? s->whole : NULL;
}

static bool are_alike(const rf_onnx_storage *a, const rf_onnx_storage *b) {
    return a->rows == b->rows && a->cols == b->cols && a->width == b->width &&
           a->needs_border == b->needs_border && a->needs_header == b->needs_header;
}

static lifetime *find_lifetimes(rf_onnx_builder *b) {
    lifetime *lives = rf_onnx_take(b, b->program->storage_count, sizeof *lives);
    size_t at = 1;
    for (const rf_onnx_step *step = b->program->steps; step; step = step->next, at++)
        for (int n = 0; n <= RF_ONNX_ARGUMENTS; n++) {
            const rf_onnx_storage *s = operand_of(step, n);
            if (s)
                lives[s->id] = (lifetime){lives[s->id].first ? lives[s->id].first : at, at};
        }
    return lives;
}

void rf_onnx_reuse_operands(rf_onnx_builder *b) {
    lifetime *lives = find_lifetimes(b);
    const rf_onnx_step *recent[MAX_IDLE_STEPS] = {0};
    size_t at = 1;
    for (const rf_onnx_step *step = b->program->steps; step; step = step->next, at++) {
        rf_onnx_storage *y = operand_of(step, RF_ONNX_ARGUMENTS);
        for (size_t i = 0; y && lives[y->id].first == at && i < MAX_IDLE_STEPS; i++)
            for (int n = 0; recent[i] && !y->reuses && n < RF_ONNX_ARGUMENTS; n++) {
                const rf_onnx_storage *x = operand_of(recent[i], n);
                if (x && lives[x->id].last < at && are_alike(x, y)) {
                    y->reuses = x;
                    lives[x->id].last = SIZE_MAX;
                }
            }
        recent[at % MAX_IDLE_STEPS] = step;
    }
}
