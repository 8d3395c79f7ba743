#include "common/mining/sequences/sequence_kernels.h"

#include "common/mining/itemsets/kernels.h"

const SequenceKernels *sequence_kernels_get_active(void)
{
#ifdef __x86_64__
    if (kernels_get_active() != &kernels_portable)
        return &sequence_kernels_avx2;
#endif
    return &sequence_kernels_portable;
}
