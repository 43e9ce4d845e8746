"""Configures lit, which defines `config` before it runs this file."""
# ruff: noqa: F821

import os
import shutil
import subprocess
from pathlib import Path

import lit.formats

source = Path(config.bq_source_root)
build = Path(config.bq_build_root)
llvm_lib = Path(config.llvm_lib_dir)
inputs = source / "test" / "Inputs"
c_flags = f"-std=c11 -Wall -Wextra -Werror -I {inputs}"
arm_root = Path("/usr/aarch64-linux-gnu")

config.name = "BlockQuant"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test", ".py"]
config.excludes = ["Inputs", "lit.cfg.py"]
config.test_source_root = str(source / "test")
config.test_exec_root = str(build / "test")

config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
config.environment["PYTHONPATH"] = str(inputs)
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
for name in {"BQ_GUARD_START", "BQ_SEEDS", "BQ_TARGETS"} & os.environ.keys():
    config.environment[name] = os.environ[name]

config.substitutions += [
    ("%python", config.python),
    ("%cc", f"cc {c_flags}"),
    ("%arm_cc", f"clang --target=aarch64-linux-gnu -fuse-ld=lld {c_flags}"),
    ("%arm_qemu", f"qemu-aarch64 -L {arm_root}"),
    ("%build", str(build)),
    ("%capi", f"{build}/lib/libBQCAPI.so -Wl,-rpath,{build}/lib"),
    ("%mlir_include", str(llvm_lib.parent / "include")),
    ("%inputs", str(inputs)),
    ("%bin", str(build / "bin")),
    ("%plugin", str(build / "lib" / "libBQPlugin.so")),
    ("%runtime", str(build / "lib" / "libBQRuntime.so")),
    ("%runner_utils", str(llvm_lib / "libmlir_runner_utils.so")),
    ("%c_runner_utils", str(llvm_lib / "libmlir_c_runner_utils.so")),
    ("%source_root", str(source)),
]

if config.sanitizer_runtime:
    config.available_features.add("sanitizer")
    config.environment["BQ_SANITIZED"] = "1"
    # The shared LLVM is not instrumented, so it does not keep up the poisoning
    # that our copies of its inline allocators do. A finding must not pass for a
    # refusal, whose status is 1.
    config.environment["ASAN_OPTIONS"] = "allow_user_poisoning=0:abort_on_error=1"
    config.environment["UBSAN_OPTIONS"] = "print_stacktrace=1:abort_on_error=1"
    # Stock mlir-opt needs the runtime before it can load the plugin.
    preload = f"env LD_PRELOAD={config.sanitizer_runtime} mlir-opt "
    config.substitutions.append((r"\bmlir-opt ", preload))

if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode == 0:
    config.available_features.add("mounts")
# Without -Dslow, only the host's int8 kernels and the reference get every format.
sample = "Q4_0 Q8_0 Q2_K Q6_K IQ2_XS IQ4_NL F16"
if "slow" in lit_config.params:
    config.available_features.add("slow")
    sample = ""
config.substitutions.append(("%sampled_formats", sample))
if shutil.which("qemu-x86_64"):
    config.available_features.add("qemu")
if (arm_root / "include").exists():
    config.available_features.add("aarch64")

cpu = set(Path("/proc/cpuinfo").read_text().split())
if {"avx2", "bmi2", "f16c", "fma"} <= cpu:
    config.available_features.add("x86-64-v3")
    # Otherwise the tests of `host` run those very kernels.
    if {"avx512bw", "avx_vnni"} & cpu:
        config.available_features.add("beyond-x86-64-v3")
if "avx512_bf16" in cpu:
    config.available_features.add("bf16-dot")
if {"avx_vnni", "gfni"} <= cpu:
    config.available_features.add("alderlake")
if {"avx512bw", "avx512dq", "avx512f", "avx512vl"} <= cpu:
    config.available_features.add("x86-64-v4")
