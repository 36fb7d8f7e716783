/* Lets an operand take over the memory of a like one that nothing reads any more. Its border and
 * its header are then zeros already, which saves a kernel for each layer of a network. */
#ifndef RF_ENGINE_ONNX_REUSE_H
#define RF_ENGINE_ONNX_REUSE_H

#include "engine/onnx/builder.h"

/* Sets each storage's `reuses`, once the program has all its steps. */
void rf_onnx_reuse_operands(rf_onnx_builder *b);

#endif
