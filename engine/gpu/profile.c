#include "engine/gpu/profile.h"

#include "base/numbers.h"

#include <string.h>

void rf_profile_add(rf_profile *profile, rf_profile_entry work) {
    size_t at = 0;
    while (at < profile->count && strcmp(profile->entries[at].label, work.label) != 0)
        at++;
    if (at == RF_COUNT(profile->entries))
        profile->entries[--at].label = "other";
    else if (at == profile->count)
        profile->entries[profile->count++] = (rf_profile_entry){.label = work.label};
    profile->entries[at].seconds += work.seconds;
    profile->entries[at].flop += work.flop;
}
