#include "engine/wan/course.h"

enum { TEXT_BOUNDARY = 875, IMAGE_BOUNDARY = 900 };

/* The layout of the picture is decided here, and the direction still turns quickly. */
enum { FRESH_FIRST_STEPS = 3 };

bool rf_course_init(rf_course *c, const rf_wan_dims *dims, const rf_video_spec *spec,
                    rf_error *err) {
    *c = (rf_course){.cfg = {spec->cfg, spec->cfg2 == 0 ? spec->cfg : spec->cfg2},
                     .cache_stride = spec->cfg_cache_stride};
    if (dims->experts == 2)
        c->boundary = dims->dit.condition_channels ? IMAGE_BOUNDARY : TEXT_BOUNDARY;
    return rf_schedule_init(&c->schedule, spec->sampler, spec->steps, spec->shift, err);
}

/* In f32, so that a timestep which is on the boundary does not round to just below it. */
static size_t expert_at(const rf_course *c, int step) {
    return (float)rf_schedule_timestep(&c->schedule, step) < c->boundary;
}

static bool needs_fresh_direction(const rf_course *c, int step) {
    return c->cache_stride <= 1 || step < FRESH_FIRST_STEPS || step % c->cache_stride == 0 ||
           step == c->schedule.steps - 1 || expert_at(c, step) != expert_at(c, step - 1);
}

rf_course_step rf_course_at(const rf_course *c, int step) {
    size_t expert = expert_at(c, step);
    rf_course_step s = {expert, rf_schedule_timestep(&c->schedule, step), c->cfg[expert],
                        RF_UNGUIDED};
    if (s.cfg != 1)
        s.guidance = needs_fresh_direction(c, step) ? RF_FRESH_DIRECTION : RF_CACHED_DIRECTION;
    return s;
}

int rf_course_passes(const rf_course *c) {
    int passes = 0;
    for (int i = 0; i < c->schedule.steps; i++)
        passes += rf_course_at(c, i).guidance == RF_FRESH_DIRECTION ? 2 : 1;
    return passes;
}

bool rf_course_uses(const rf_course *c, rf_guidance guidance) {
    for (int step = 0; step < c->schedule.steps; step++)
        if (rf_course_at(c, step).guidance == guidance)
            return true;
    return false;
}
