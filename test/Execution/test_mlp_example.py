def test_mlp_example_is_within_its_tolerances(kiln, target, tmp_path, pytestconfig):
    program = pytestconfig.rootpath / "examples/mlp/mlp.kiln"
    kiln("compile", program, "-o", tmp_path, "--target", target)
    kiln("verify", tmp_path, "--target", target)
