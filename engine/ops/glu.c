#include "engine/ops/glu.h"

#include "base/numbers.h"
#include "engine/ops/dispatch.h"
#include "shaders/shaders.h"

#include <assert.h>

enum { VALUES_PER_THREAD = 8 }; /* the tiling of shaders/glu.comp */

rf_operand rf_glu(rf_graph *g, const rf_glu_inputs *x) {
    rf_operand before = x->before;
    rf_glu_input gate = x->gate, up = x->up;
    uint32_t cols = x->cols;
    assert(gate.x.rows == up.x.rows && (gate.first | up.first | cols) % 4 == 0);
    assert(gate.first + cols <= gate.x.cols && up.first + cols <= up.x.cols);
    assert(before.cols % RF_PANEL == 0);
    rf_operand y = rf_operand_create(g, up.x.rows, before.cols + cols);
    rf_dispatch_items(g, y.rows * rf_round_up(y.cols, RF_PANEL) / VALUES_PER_THREAD,
                      (rf_dispatch){"glu",
                                    {&rf_shader_glu, .constants = {RF_TO_OPERAND, x->kind}},
                                    .values = {y.rows, y.cols, y.stride, gate.x.stride, gate.first,
                                               up.x.stride, up.first, before.cols, before.stride},
                                    .buffers = {y.at, gate.x.at, up.x.at, before.at},
                                    .bytes = y.rows * (6.0 * cols + 4.0 * before.cols)});
    return y;
}
