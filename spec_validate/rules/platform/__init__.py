"""Devices and their defaults."""

from ..step import Group
from . import devices

RUNTIME = Group()
BACKENDS = Group(
    devices.default_cpu_attention_backend,
    devices.force_cpu_sampling_backend,
    devices.drop_symmetric_memory_on_cpu,
)
AMD = Group(devices.force_amd_kv_splits, devices.default_amd_pinned_transfer_size)
NCCL_PRE_WARM = Group(devices.drop_nccl_pre_warm_on_cpu)
MEGAKERNELS = Group()
