#include "blasdot.h"

#include <stdio.h>

#ifdef WITH_MKL
#include <mkl.h>
#else
#include <cblas.h>
#endif

#ifdef WITH_CUDA
/* cudatoolkit ships no headers, and MAGMA's include them. None of these calls needs a GPU. */
int cublasGetProperty(int part, int *value);
size_t cublasGetCudartVersion(void);
void magma_version(int *major, int *minor, int *patch);
#endif

double blasdot(int length, const double *x, const double *y) { return cblas_ddot(length, x, 1, y, 1); }

const char *blasdot_libraries(void) {
    static char text[512];
    int used;
#ifdef WITH_MKL
    MKLVersion mkl;
    mkl_get_version(&mkl);
    used = snprintf(text, sizeof text, "MKL %d.%d\n", mkl.MajorVersion, mkl.UpdateVersion);
#else
    used = snprintf(text, sizeof text, "%.200s\n", openblas_get_config());
#endif
#ifdef WITH_CUDA
    int cublas[3], magma[3];
    for (int part = 0; part < 3; part++) cublasGetProperty(part, &cublas[part]);
    magma_version(&magma[0], &magma[1], &magma[2]);
    size_t cuda = cublasGetCudartVersion();
    used += snprintf(text + used, sizeof text - used, "cuBLAS %d.%d.%d for CUDA %zu.%zu\nMAGMA %d.%d.%d\n",
                     cublas[0], cublas[1], cublas[2], cuda / 1000, cuda % 1000 / 10, magma[0], magma[1], magma[2]);
#endif
    return used > 0 ? text : "";
}
