#include "common/mining/itemsets/kernels.h"

static _Atomic(const Kernels *) active_kernels;

const Kernels *kernels_get_supported(size_t index)
{
#ifdef __x86_64__
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
    if (index == 1 && has_avx2)
        return &kernels_avx2;
    if (index == 2 && has_avx2 && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vpopcntdq"))
        return &kernels_avx512;
#endif
    return index == 0 ? &kernels_portable : nullptr;
}

const Kernels *kernels_get_active(void)
{
    if (active_kernels == nullptr) {
        const char *requested_name = g_getenv("FEDMINE_KERNELS");
        size_t index = 0;
        while (g_strcmp0(kernels_get_supported(index)->name, requested_name) != 0 &&
               kernels_get_supported(index + 1) != nullptr)
            index++;
        active_kernels = kernels_get_supported(index);
    }
    return active_kernels;
}

void kernels_set_active(const Kernels *kernels)
{
    active_kernels = kernels;
}
