"""A GPU simulated on the CPU, with the rules of a real one. Its device is torch's `meta`.

Tensors of two devices may not meet. A CUDA graph records the kernels of its capture, and replays
them on the same memory with the same Python numbers. A capture refuses any copy to or from the
host, and any random draw. Nothing here shows that CUDA's own kernels and libraries work.
"""

import re
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from leadwise.tasks import gpu

DEVICE = "meta"
aten = torch.ops.aten
# These take a tensor from the host beside those of the device, by copying it.
_COPYING = (aten.copy_, aten.index, aten.index_put_, aten._index_put_impl_)
_SOLVER = re.compile("linalg_(?!cross|vector_norm)|cholesky")
_READS_BACK = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=DEVICE, **layout
        )
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise RuntimeError(f"{func} met a tensor of the simulated GPU outside the simulation.")


def _is_device(device):
    return device is not None and torch.device(device).type == DEVICE


class _HostCopies(TorchFunctionMode):
    """Spells out the copies that torch would otherwise skip or refuse for `meta`."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func is torch.Tensor.new_tensor:
            like, func, args = args[0], torch.tensor, args[1:]
            kwargs = {"dtype": like.dtype, "device": like.device} | kwargs
        if func is torch.tensor and _is_device(kwargs.get("device")):
            return torch.tensor(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        if func is torch.Tensor.numpy and kwargs.get("force"):
            return args[0].detach().cpu().numpy()
        if func is torch.Tensor.__getitem__ and isinstance(args[0], OnDevice):
            parts = args[1] if isinstance(args[1], tuple) else (args[1],)
            if any(hasattr(part, "__len__") and not torch.is_tensor(part) for part in parts):
                raise RuntimeError("Indexing by a list or an array copies it from the host.")
        return func(*args, **kwargs)


class _Kernels(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.recording = None

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        own = {id(each.held): each for each in tensors if isinstance(each, OnDevice)}
        if own and torch.is_inference_mode_enabled():
            with self:
                if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        stays = bool(own) if kwargs.get("device") is None else _is_device(kwargs["device"])
        from_host = any(each.ndim and not isinstance(each, OnDevice) for each in tensors)
        if own and from_host and func.overloadpacket not in _COPYING:
            raise RuntimeError(f"{func} was given tensors of two devices.")
        if self.recording is not None and func.namespace == "aten":
            _check_capture(func, from_host or (bool(tensors) and not own), stays)
        if not own and not stays:
            return func(*args, **kwargs)
        given = args
        args, kwargs = tree_map_only(OnDevice, lambda each: each.held, (args, kwargs))
        if _is_device(kwargs.get("device")):
            kwargs["device"] = torch.device("cpu")
        result = func(*args, **kwargs)
        if self.recording is not None and not func.is_view:
            self.recording.append((func, args, kwargs, result))
        if func._schema.is_mutable and result is not None and args and result is args[0]:
            return given[0]
        return tree_map_only(torch.Tensor, OnDevice, result) if stays else result


def _check_capture(func, from_host, stays):
    reads_back = _READS_BACK & set(func.tags) and func.overloadpacket is not aten.index
    faults = {
        "draws random numbers": torch.Tag.nondeterministic_seeded in func.tags,
        "takes data from the host": from_host,
        "waits for the device": not stays or reads_back or _SOLVER.search(str(func)),
    }
    for fault, happens in faults.items():
        if happens:
            raise RuntimeError(f"{func} {fault}, which a CUDA graph cannot capture.")


class _Graph:
    """A capture here does compute, so it stands for the first replay."""

    def __init__(self, kernels, replays):
        self.kernels, self.replays, self.is_ahead = kernels, replays, True

    def capture_begin(self, capture_error_mode):
        assert capture_error_mode == "thread_local"
        self.recorded = self.kernels.recording = []

    def capture_end(self):
        self.kernels.recording = None

    def replay(self):
        self.replays.append(self)
        if self.is_ahead:
            self.is_ahead = False
            return
        with torch.no_grad(), torch.utils._python_dispatch._disable_current_modes():
            for func, args, kwargs, kept in self.recorded:
                fresh = func(*args, **kwargs)
                for old, new in zip(tree_leaves(kept), tree_leaves(fresh), strict=True):
                    if torch.is_tensor(old) and old.data_ptr() != new.data_ptr():
                        old.copy_(new)

    def reset(self):
        del self.recorded


@contextmanager
def simulated_gpu():
    """Let this thread use `DEVICE`. Yields a list that gains a graph at each of its replays."""
    kernels, replays = _Kernels(), []
    stream, generator = SimpleNamespace(synchronize=lambda: None), torch.Generator
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "Stream", lambda: stream)
        patch.setattr(torch.cuda, "current_stream", lambda: stream)
        patch.setattr(torch.cuda, "stream", nullcontext)
        patch.setattr(torch.cuda, "mem_get_info", lambda: (1, 1))
        patch.setattr(torch.cuda, "CUDAGraph", lambda: _Graph(kernels, replays))
        patch.setattr(torch.backends.cuda, "preferred_linalg_library", lambda name: None)
        patch.setattr(torch, "Generator", lambda device="cpu": generator())
        patch.setattr(gpu, "_idle_streams", [])
        patch.setattr(gpu, "_constants", {})
        with _HostCopies(), kernels:
            yield replays
