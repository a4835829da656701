"""Has lowr compile a tinygrad kernel for an AMD GPU, and runs the code object in the simulator.

Usage: python tinygrad_kernel.py [path of lowr-gpusim]
"""

import json
import subprocess
import sys
import tempfile
from array import array
from pathlib import Path

import lowr
from tinygrad import Context, Tensor
from tinygrad.codegen import to_program
from tinygrad.device import Compiler
from tinygrad.helpers import Target
from tinygrad.renderer.llvmir import AMDLLVMRenderer
from tinygrad.runtime.support import compiler_llvm


class LowrCompiler(Compiler):
    def __init__(self, processor):
        super().__init__()
        self.processor = processor

    def compile(self, src):
        return lowr.compile(src, triple="amdgcn-amd-amdhsa", cpu=self.processor, features="+cumode", file_type="hsaco")


compiler_llvm.AMDLLVMCompiler = LowrCompiler

# The tensors only describe the kernel, so tinygrad needs no real device.
SIZE = 1024
with Context(DEV="NULL"):
    x, y = Tensor.empty(SIZE), Tensor.empty(SIZE)
    (call,) = (x * 2 + y).relu().schedule_linear().src
    program = to_program(call.src[0], AMDLLVMRenderer(Target("AMD", arch="gfx1100")))
code_object = program.src[-1].arg

xs, ys = range(SIZE), range(-1000, SIZE - 1000)
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    (folder / "kernel.hsaco").write_bytes(code_object)
    for buffer, values in {"result": [-1] * SIZE, "x": xs, "y": ys}.items():
        (folder / buffer).write_bytes(array("f", values))
    launch = {
        "kernel": program.arg.function_name,
        "groups": program.arg.global_size,
        "group_size": program.arg.local_size,
        "arguments": [{"buffer": "result", "save": "result"}, {"buffer": "x"}, {"buffer": "y"}],
    }
    (folder / "plan.json").write_text(json.dumps({"object": "kernel.hsaco", "launches": [launch]}))
    simulator = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else "lowr-gpusim"
    subprocess.run([simulator, "plan.json"], cwd=folder, check=True)
    result = array("f", (folder / "result").read_bytes())

assert list(result) == [max(2 * a + b, 0) for a, b in zip(xs, ys, strict=True)]
print(f"{program.arg.function_name}: all {SIZE} results are right")
