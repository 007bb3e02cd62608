#pragma once

#include "backends/cuda/kernels/attention.cuh"
#include "backends/cuda/kernels/gemm.cuh"
#include "backends/cuda/kernels/routing.cuh"
#include "backends/cuda/kernels/rowwise.cuh"
#include "backends/cuda/kernels/sampling.cuh"
