"""Adjusts a few modules as they are imported, so that programs written for a real GPU run unmodified."""

import sys
from importlib.machinery import PathFinder, SourceFileLoader


def turn_off_cudnn(torch):
    # The stub of cuDNN offers no algorithm, so convolutions take PyTorch's own kernels.
    torch._C._set_cudnn_enabled(False)


def pretend_to_have_a_gpu(hardware_utils):
    # JAX looks for the device files of NVIDIA's kernel driver.
    hardware_utils.has_visible_nvidia_gpu = lambda: True


def compile_nothing(compiler):
    # To the simulated driver, the name of a kernel is a whole module.
    class Module(compiler.function.Module):
        def get_function(self, name):
            self.load(name.encode())
            return super().get_function(name)

    compiler._compile_module_with_cache = lambda *arguments, **options: Module()


ADJUSTMENTS = {
    "torch": turn_off_cudnn,
    "jax._src.hardware_utils": pretend_to_have_a_gpu,
    "cupy.cuda.compiler": compile_nothing,
}


class AdjustingLoader(SourceFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        ADJUSTMENTS[self.name](module)


class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        spec = PathFinder.find_spec(name, path, target) if name in ADJUSTMENTS else None
        if spec:
            spec.loader = AdjustingLoader(name, spec.origin)
        return spec


sys.meta_path.insert(0, Finder)
