"""Where networks run, and in which precision."""

import torch


def best_device() -> torch.device:
    """The GPU if there is one, or else the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fast_dtype(device: torch.device) -> torch.dtype:
    """Half precision where the hardware computes in it; emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.float16
    uses_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"  # which ATEN_CPU_CAPABILITY can turn off
    return torch.bfloat16 if uses_avx512 and torch.cpu._is_avx512_bf16_supported() else torch.float32
