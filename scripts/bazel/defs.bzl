"""kiln_library, which docs/build-integration.md describes."""

load("@rules_cc//cc:defs.bzl", "cc_library")

def _compile(ctx):
    arguments = ctx.actions.args()
    arguments.add_all(["compile", ctx.file.src, "--quiet", "--embed-weights"])
    arguments.add("-o", ctx.outputs.outs[0].dirname.rpartition("/")[0])
    arguments.add_all(["--target", ctx.attr.target, "--name", ctx.attr.prefix])
    if ctx.file.weights:
        arguments.add("--weights", ctx.file.weights)
    arguments.add_all(ctx.attr.options)
    ctx.actions.run(
        executable = ctx.executable._kiln,
        arguments = [arguments],
        inputs = [ctx.file.src] + ctx.files.weights + ctx.files.data,
        outputs = ctx.outputs.outs,
        mnemonic = "KilnCompile",
    )

_kiln_compile = rule(
    implementation = _compile,
    attrs = {
        "src": attr.label(allow_single_file = True, mandatory = True),
        "weights": attr.label(allow_single_file = True),
        "data": attr.label_list(allow_files = True),
        "outs": attr.output_list(),
        "prefix": attr.string(),
        "target": attr.string(),
        "options": attr.string_list(),
        "_kiln": attr.label(
            default = Label("//:bin/kiln"),
            allow_single_file = True,
            executable = True,
            cfg = "exec",
        ),
    },
)

def kiln_library(name, src, target, weights = None, data = [], options = [], **common):
    """A cc_library with the header NAME.h, the kernels, the weights and the runtime.

    Args:
      name: also prefixes the entry points.
      src: the program.
      target: as for --target. Plain "cpu" depends on the machine that builds.
      weights: the file to read in place of those that the program names.
      data: other files that the compiler reads.
      options: further flags for `kiln compile`.
      **common: attributes of the cc_library, such as visibility.
    """
    family = target.partition(":")[0]
    folder = "{}.kiln.dir/{}".format(name, family)
    stem = folder + "/" + name
    _kiln_compile(
        name = name + "_compiled",
        src = src,
        weights = weights,
        data = data,
        outs = [stem + ending for ending in [".o", ".h", ".manifest.json"]],
        prefix = name,
        target = target,
        options = options,
    )
    runtime = Label("//share/kiln:vulkan" if family == "vulkan" else "//share/kiln:runtime")
    cc_library(
        name = name,
        srcs = [stem + ".o"],
        hdrs = [stem + ".h"],
        includes = [folder],
        linkstatic = True,
        deps = [runtime],
        **common
    )
