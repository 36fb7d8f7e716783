/* Euler, and UniPC (Zhao et al., 2023) of order 2 in its bh2 form, predicting the clean latent. */
#include "engine/sample/sampler.h"

#include "engine/ops/elements.h"

#include <math.h>

static void replace(rf_graph *g, rf_tensor *kept, rf_tensor fresh) {
    rf_graph_keep(g, fresh.at);
    rf_graph_drop(g, kept->at);
    *kept = fresh;
}

rf_sampler rf_sampler_start(rf_graph *g, rf_schedule schedule, rf_tensor noise) {
    rf_sampler s = {.schedule = schedule};
    replace(g, &s.x, noise);
    return s;
}

static double sigma(const rf_sampler *s, int step) {
    return rf_schedule_sigma(&s->schedule, step);
}

/* Half the log of the signal-to-noise ratio. */
static double lambda(const rf_sampler *s, int step) {
    return log((1 - sigma(s, step)) / sigma(s, step));
}

/* From one step to the next, x becomes carry * x + gain * (an estimate of the clean latent). */
typedef struct {
    double h, carry, gain;
} stride;

static stride stride_from(const rf_sampler *s, int step) {
    double h = lambda(s, step + 1) - lambda(s, step), next = sigma(s, step + 1);
    return (stride){h, next / sigma(s, step), -(1 - next) * expm1(-h)};
}

/* Takes the last step again, now that the estimate at its end is known. */
static rf_tensor correct(rf_graph *g, const rf_sampler *s, rf_tensor estimate) {
    stride last = stride_from(s, s->step - 1);
    double newer = 0.5, older = 0;
    if (s->step > 1) {
        double h = last.h, b = expm1(-h), r = (lambda(s, s->step - 2) - lambda(s, s->step - 1)) / h;
        double phi = -b / h - 1, b1 = phi / b, b2 = (-2 * phi / h - 1) / b;
        double rho = (b1 - b2) / (1 - r);
        newer = b1 - rho;
        older = rho / r;
    }
    return rf_combine(g, (rf_sum){{{last.carry, s->departure},
                                   {last.gain * newer, estimate},
                                   {last.gain * (1 - newer - older), s->estimates[0]},
                                   {last.gain * older, s->estimates[1]}}});
}

static rf_tensor predict(rf_graph *g, const rf_sampler *s) {
    stride next = stride_from(s, s->step);
    double older = s->step ? next.h / (2 * (lambda(s, s->step - 1) - lambda(s, s->step))) : 0;
    return rf_combine(g, (rf_sum){{{next.carry, s->departure},
                                   {next.gain * (1 - older), s->estimates[0]},
                                   {next.gain * older, s->estimates[1]}}});
}

static rf_tensor unipc_step(rf_graph *g, rf_sampler *s, rf_tensor velocity) {
    rf_tensor estimate = rf_combine(g, (rf_sum){{{1, s->x}, {-sigma(s, s->step), velocity}}});
    if (s->step + 1 == s->schedule.steps)
        return estimate;
    replace(g, &s->departure, s->step ? correct(g, s, estimate) : s->x);
    replace(g, &s->estimates[1], s->estimates[0]);
    replace(g, &s->estimates[0], estimate);
    return predict(g, s);
}

static rf_tensor euler_step(rf_graph *g, const rf_sampler *s, rf_tensor velocity) {
    double change = sigma(s, s->step + 1) - sigma(s, s->step);
    return rf_combine(g, (rf_sum){{{1, s->x}, {change, velocity}}});
}

void rf_sampler_advance(rf_graph *g, rf_sampler *s, rf_tensor velocity) {
    bool unipc = s->schedule.method == RF_UNIPC;
    replace(g, &s->x, unipc ? unipc_step(g, s, velocity) : euler_step(g, s, velocity));
    s->step++;
}
