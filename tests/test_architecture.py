import ast
import re
from collections import Counter

# Each may import only from those before it.
LAYERS = "common model data learning exporters importers review api cli __main__"


def test_imports_run_one_way(root):
    layers, backwards = LAYERS.split(), []
    for path in (root / "treerules").rglob("*.py"):
        own = path.relative_to(root / "treerules").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))) if own != "__init__" else ():
            is_ours = isinstance(node, ast.ImportFrom) and node.module.startswith("treerules.")
            if is_ours and layers.index(node.module.split(".")[1]) > layers.index(own):
                backwards.append(f"{path.name} imports {node.module}")
    assert backwards == []


def test_the_lock_file_has_public_urls_only(root):
    hosts = {part.partition("/")[0] for part in (root / "uv.lock").read_text().split("://")[1:]}
    assert hosts == {"pypi.org", "files.pythonhosted.org"}


def test_a_class_name_has_one_meaning(root):
    names = Counter(
        node.name
        for path in (root / "treerules").rglob("*.py")
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_the_files_that_the_architecture_page_names_exist(root):
    named = re.findall(r"`([a-z_]+/[\w/]*(?:\.\w+)*)`", (root / "docs/architecture.md").read_text())
    assert len(named) > 20
    assert [
        n for n in named if not ((root / n).exists() or (root / "treerules" / n).exists())
    ] == []
