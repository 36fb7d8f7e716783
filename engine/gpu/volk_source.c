/* volk ships as source, to be compiled once. */
#define VOLK_IMPLEMENTATION
#include <volk.h>
