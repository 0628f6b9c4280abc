// The rest of cuBLAS's calls that take a handle. The real library would crash on one of ours, so each is refused.
#include "emulators/virtual/runtime/blas_call.hpp"

// The caller's arguments are ignored, which the platform's calling convention allows.
#define RECRASH_REFUSE(NAME)                                                           \
  extern "C" [[gnu::visibility("default")]] recrash::vgpu::BlasStatus cublas##NAME() { \
    return recrash::vgpu::refuse_blas(__func__);                                       \
  }

// Most calls have a twin with 64-bit sizes. Each letter is an element type.
#define RECRASH_TWINS(NAME) RECRASH_REFUSE(NAME) RECRASH_REFUSE(NAME##_64)
#define RECRASH_REAL(NAME) RECRASH_TWINS(S##NAME) RECRASH_TWINS(D##NAME)
#define RECRASH_COMPLEX(NAME) RECRASH_TWINS(C##NAME) RECRASH_TWINS(Z##NAME)
#define RECRASH_EVERY(NAME) RECRASH_REAL(NAME) RECRASH_COMPLEX(NAME)

// clang-format off
// Vectors
RECRASH_EVERY(axpy_v2) RECRASH_EVERY(copy_v2) RECRASH_EVERY(rot_v2) RECRASH_EVERY(rotg_v2) RECRASH_EVERY(scal_v2)
RECRASH_EVERY(swap_v2) RECRASH_REAL(asum_v2) RECRASH_REAL(dot_v2) RECRASH_REAL(nrm2_v2) RECRASH_REAL(rotm_v2)
RECRASH_REAL(rotmg_v2) RECRASH_COMPLEX(dotc_v2) RECRASH_COMPLEX(dotu_v2) RECRASH_TWINS(Csrot_v2)
RECRASH_TWINS(Zdrot_v2) RECRASH_TWINS(Csscal_v2) RECRASH_TWINS(Zdscal_v2) RECRASH_TWINS(Scasum_v2)
RECRASH_TWINS(Dzasum_v2) RECRASH_TWINS(Scnrm2_v2) RECRASH_TWINS(Dznrm2_v2) RECRASH_TWINS(Isamax_v2)
RECRASH_TWINS(Idamax_v2) RECRASH_TWINS(Icamax_v2) RECRASH_TWINS(Izamax_v2) RECRASH_TWINS(Isamin_v2)
RECRASH_TWINS(Idamin_v2) RECRASH_TWINS(Icamin_v2) RECRASH_TWINS(Izamin_v2) RECRASH_TWINS(AsumEx) RECRASH_TWINS(AxpyEx)
RECRASH_TWINS(CopyEx) RECRASH_TWINS(DotEx) RECRASH_TWINS(DotcEx) RECRASH_TWINS(IamaxEx) RECRASH_TWINS(IaminEx)
RECRASH_TWINS(Nrm2Ex) RECRASH_TWINS(RotEx) RECRASH_REFUSE(RotgEx) RECRASH_TWINS(RotmEx) RECRASH_REFUSE(RotmgEx)
RECRASH_TWINS(ScalEx) RECRASH_TWINS(SwapEx)

// A matrix and vectors
RECRASH_EVERY(gbmv_v2) RECRASH_EVERY(gemvBatched) RECRASH_EVERY(gemvStridedBatched) RECRASH_EVERY(symv_v2)
RECRASH_EVERY(syr_v2) RECRASH_EVERY(syr2_v2) RECRASH_EVERY(tbmv_v2) RECRASH_EVERY(tbsv_v2) RECRASH_EVERY(tpmv_v2)
RECRASH_EVERY(tpsv_v2) RECRASH_EVERY(trmv_v2) RECRASH_EVERY(trsv_v2) RECRASH_REAL(ger_v2) RECRASH_REAL(sbmv_v2)
RECRASH_REAL(spmv_v2) RECRASH_REAL(spr_v2) RECRASH_REAL(spr2_v2) RECRASH_COMPLEX(gemv_v2) RECRASH_COMPLEX(gerc_v2)
RECRASH_COMPLEX(geru_v2) RECRASH_COMPLEX(hbmv_v2) RECRASH_COMPLEX(hemv_v2) RECRASH_COMPLEX(her_v2)
RECRASH_COMPLEX(her2_v2) RECRASH_COMPLEX(hpmv_v2) RECRASH_COMPLEX(hpr_v2) RECRASH_COMPLEX(hpr2_v2)
RECRASH_TWINS(HSHgemvBatched) RECRASH_TWINS(HSSgemvBatched) RECRASH_TWINS(TSSgemvBatched) RECRASH_TWINS(TSTgemvBatched)
RECRASH_TWINS(HSHgemvStridedBatched) RECRASH_TWINS(HSSgemvStridedBatched) RECRASH_TWINS(TSSgemvStridedBatched)
RECRASH_TWINS(TSTgemvStridedBatched)

// Matrices
RECRASH_EVERY(dgmm) RECRASH_EVERY(geam) RECRASH_EVERY(symm_v2) RECRASH_EVERY(syrk_v2) RECRASH_EVERY(syr2k_v2)
RECRASH_EVERY(syrkx) RECRASH_EVERY(trmm_v2) RECRASH_EVERY(trsm_v2) RECRASH_EVERY(trsmBatched) RECRASH_EVERY(tpttr)
RECRASH_EVERY(trttp) RECRASH_EVERY(gelsBatched) RECRASH_EVERY(geqrfBatched) RECRASH_EVERY(getrfBatched)
RECRASH_EVERY(getriBatched) RECRASH_EVERY(getrsBatched) RECRASH_EVERY(matinvBatched) RECRASH_REAL(gemmGroupedBatched)
RECRASH_COMPLEX(gemm_v2) RECRASH_COMPLEX(gemm3m) RECRASH_COMPLEX(gemmBatched) RECRASH_COMPLEX(gemmStridedBatched)
RECRASH_COMPLEX(hemm_v2) RECRASH_COMPLEX(herk_v2) RECRASH_COMPLEX(her2k_v2) RECRASH_COMPLEX(herkx)
RECRASH_TWINS(CgemmEx) RECRASH_TWINS(Cgemm3mEx) RECRASH_TWINS(Cgemm3mBatched) RECRASH_TWINS(Cgemm3mStridedBatched)
RECRASH_TWINS(CherkEx) RECRASH_TWINS(Cherk3mEx) RECRASH_TWINS(CsyrkEx) RECRASH_TWINS(Csyrk3mEx)
RECRASH_TWINS(GemmGroupedBatchedEx) RECRASH_REFUSE(Uint8gemmBias)

// The twins of the calls that do run
RECRASH_REFUSE(Sgemm_v2_64) RECRASH_REFUSE(SgemmBatched_64) RECRASH_REFUSE(SgemmStridedBatched_64)
RECRASH_REFUSE(Dgemm_v2_64) RECRASH_REFUSE(DgemmBatched_64) RECRASH_REFUSE(DgemmStridedBatched_64)
RECRASH_REFUSE(Hgemm_64) RECRASH_REFUSE(HgemmBatched_64) RECRASH_REFUSE(HgemmStridedBatched_64)
RECRASH_REFUSE(GemmEx_64) RECRASH_REFUSE(GemmBatchedEx_64) RECRASH_REFUSE(GemmStridedBatchedEx_64)
RECRASH_REFUSE(SgemmEx_64) RECRASH_REFUSE(Sgemv_v2_64) RECRASH_REFUSE(Dgemv_v2_64)

// Settings
#define RECRASH_SETTING(NAME) RECRASH_REFUSE(Get##NAME) RECRASH_REFUSE(Set##NAME)
RECRASH_SETTING(SmCountTarget) RECRASH_SETTING(EmulationStrategy) RECRASH_SETTING(EmulationSpecialValuesSupport)
RECRASH_SETTING(FixedPointEmulationMantissaControl) RECRASH_SETTING(FixedPointEmulationMaxMantissaBitCount)
RECRASH_SETTING(FixedPointEmulationMantissaBitOffset) RECRASH_SETTING(FixedPointEmulationMantissaBitCountPointer)

// cuBLASLt
RECRASH_REFUSE(LtMatmul) RECRASH_REFUSE(LtMatmulAlgoCheck) RECRASH_REFUSE(LtMatmulAlgoGetHeuristic)
RECRASH_REFUSE(LtMatmulAlgoGetIds) RECRASH_REFUSE(LtMatmulAlgoInit) RECRASH_REFUSE(LtMatrixTransform)
    // clang-format on
