/* Fragments of any shape, M x K times K x N, with no assumption about which lane holds what. */
layout(constant_id = 12) const uint LANES = 32;
layout(constant_id = 13) const uint M = 16;
layout(constant_id = 14) const uint N = 16;
layout(constant_id = 15) const uint K = 16;

const uint SUBGROUPS = THREADS / LANES;

#define Left LEFT(M, K)
#define Right RIGHT(K, N)
#define Sums SUMS(M, N)

/* Shared memory is counted in quarters of a panel's row: 16 bytes. Each `group` of rows there, one
 * or two, is followed by an unused quarter, so that a fragment's rows lie in different banks. With
 * two, so do the 128 bytes that neighbouring threads stage. Fragments then come in pairs, of which
 * one has the even rows and the other the odd ones. */
#define PADDED(quarter, group) ((quarter) + (quarter) / (4 * (group)))
