/* One entry point for any compiled program, on DLPack's tensors. */
#ifndef KILN_DLPACK_H
#define KILN_DLPACK_H

#include "kiln_runtime.h"

#include <dlpack/dlpack.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Checks `inputs`, and sets the dtype, ndim and shape of each of `outputs`. The
   shapes belong to the context, and last until its next call. */
kiln_status kiln_describe_outputs(kiln_context *context, const DLTensor *inputs,
                                  size_t input_count, DLTensor *outputs,
                                  size_t output_count);

/* As N_run, with the sizes taken from the inputs' shapes. Tensors are dense, in
   the layout that the program declares. A GPU context copies those in host
   memory to the device and back, and then waits for the results. */
kiln_status kiln_run_dlpack(kiln_context *context, const DLTensor *inputs,
                            size_t input_count, const DLTensor *outputs,
                            size_t output_count);

/* The shape that an output has after kiln_run_dlpack; null if there is no such
   output. Where data decides an extent, the functions above take the greatest,
   and the elements then lie densely at the start of the tensor's memory. */
const int64_t *kiln_output_shape(const kiln_context *context, size_t output);

#ifdef __cplusplus
}
#endif

#endif /* KILN_DLPACK_H */
