"""Roles and modules in every output, on a Llama's training that was recorded on an H200."""

import csv
import gzip
import io
import json

import pytest
from browser import chromium, opened
from harness import MIB, REPOSITORY, Trace


@pytest.fixture
def trace(lab):
    lab.execute("tar", "-xf", REPOSITORY / "tests/traces/training.tar.xz")
    return Trace(lab, lab.folder / "torch-causal")


def own_roles(trace):
    return json.loads((trace.path / "output.json").read_text())["roles"]


def test_roles_are_what_python_computed_and_add_up(trace):
    ledger = json.loads(trace.report("--format", "json", "--at", "end").stdout)["ledger"]
    assert {role: ledger["roles"][role] for role in own_roles(trace)} == pytest.approx(
        own_roles(trace), rel=0.001
    )
    assert sum(ledger["roles"].values()) == ledger["rows"]["tensors"]
    assert {"name": "model.embed_tokens", "class": "Embedding"}.items() <= next(
        module for module in ledger["modules"] if "embed" in module["name"]
    ).items()
    largest = ledger["largest"][0]
    assert (largest["shape"], largest["dtype"], largest["role"]) == ([4096, 8192], "float32", "activations")
    assert trace.summary["processes"][0]["steps"]["count"] == 5


@pytest.mark.parametrize(
    ("by", "row"),
    [
        ("role", "optimizer state"),
        ("module", "model.layers.*.mlp (LlamaMLP)"),
        ("operator", "silu"),
        ("pool", "PyTorch"),
    ],
)
def test_a_report_groups_the_tensors(trace, by, row):
    text = trace.report("--by", by).stdout
    assert row in text.split(f"Tensors by {by}\n")[1].split("\n\n")[0]


def test_a_budget_limits_a_role_and_a_module_with_its_children(lab, trace):
    gradients = own_roles(trace)["gradients"]
    for heading, limit, status in [
        ("role.gradients", gradients, 0),
        ("role.gradients", gradients - 1, 1),
        ('module."model.layers.*.mlp"', 1024 * MIB, 0),
        ('module."model.layers.*.mlp"', 256 * MIB, 1),
        ("role.no_such_role", gradients, 1),
    ]:
        (lab.folder / "budget.toml").write_text(f"[{heading}]\npeak_tensor_bytes = {limit}\n")
        lab.vramtrace("check", trace.path, "--budget", "budget.toml", status=status)


def test_a_diff_names_the_role_that_changed(lab, trace):
    for part in trace.summary["gate"]["parts"]:
        if part["name"] == "activations":
            part["peak_tensor_bytes"] //= 2
    (lab.folder / "old.json").write_text(json.dumps(trace.summary))
    assert "tensor peak of role activations" in lab.vramtrace("diff", "old.json", trace.path).stdout


def test_exports_have_roles_modules_and_shapes(lab, trace):
    rows = csv.DictReader(
        io.StringIO(lab.vramtrace("export", trace.path, "--format", "csv", "-o", "/dev/stdout").stdout)
    )
    assert ("lm_head", "float32[4096, 8192]") in {(row["module"], row["shape"]) for row in rows}
    lab.vramtrace("export", trace.path, "--format", "pprof", "-o", "job.pb.gz")
    profile = gzip.decompress((lab.folder / "job.pb.gz").read_bytes())
    assert b"optimizer_state" in profile
    assert b"model.layers.*.mlp.up_proj" in profile


def test_the_page_stacks_roles_and_has_a_tree_of_modules(lab, trace):
    trace.report("--format", "html", "--at", "end", "-o", "report.html")
    with chromium() as browser, opened(browser, lab.folder / "report.html") as page:
        shown = int(page.get_attribute("#legend [data-name=activations]", "data-bytes"))
        assert shown == pytest.approx(own_roles(trace)["activations"], rel=0.05)
        page.select_option("#tree", "modules")
        assert "mlp" in page.inner_text("#flame")
        page.select_option("#tree", "python")
        titles = page.eval_on_selector_all("#flame .frame.library", "all => all.map(each => each.title)")
        assert any("modeling_llama.py" in title for title in titles)
        assert not any(".so" in title for title in titles)
        assert "float32[4096, 8192]" in page.text_content("#tables")
