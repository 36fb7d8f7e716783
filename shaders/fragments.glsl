/* Fragments of any shape, M x K times K x N, with no assumption about which lane holds what. */
layout(constant_id = 12) const uint LANES = 32;
layout(constant_id = 13) const uint M = 16;
layout(constant_id = 14) const uint N = 16;
layout(constant_id = 15) const uint K = 16;

const uint SUBGROUPS = THREADS / LANES;

#define Left LEFT(M, K)
#define Right RIGHT(K, N)
#define Sums SUMS(M, N)

layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer PanelRef {
    uvec2 words[];
};

/* Both take K columns from `col` of the panel rows that start `row` rows after `address`. `col`
 * counts in 16 bits, whatever the type. */
Left load_left(uint64_t address, uint row, uint col) {
    Left fragment;
    coopMatLoad(fragment, PanelRef(address).words, row * 8 + col / 4, 8, ROW_MAJOR);
    return fragment;
}

Right load_right(uint64_t address, uint row, uint col) {
    Right fragment;
    coopMatLoad(fragment, PanelRef(address).words, row * 8 + col / 4, 8, COLUMN_MAJOR);
    return fragment;
}

/* Lanes see a fragment's values by way of shared memory. Each subgroup has a window of up to 16
 * rows of 32 there, and calls sync_window between writing it and reading it, either way round. */
const uint WINDOW_PITCH = 36, WINDOW = 16 * WINDOW_PITCH;
shared float windows[SUBGROUPS * WINDOW];

uint window_at(uint row, uint col) {
    return gl_SubgroupID * WINDOW + row * WINDOW_PITCH + col;
}

void sync_window() {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared,
                   gl_SemanticsAcquireRelease | gl_SemanticsMakeAvailable |
                       gl_SemanticsMakeVisible);
}

void show(Sums fragment, uint row, uint col) {
    coopMatStore(FLOATS(M, N)(fragment), windows, window_at(row, col), WINDOW_PITCH, ROW_MAJOR);
}

vec4 shown(uint row, uint col) {
    uint at = window_at(row, col);
    return vec4(windows[at], windows[at + 1], windows[at + 2], windows[at + 3]);
}
