import ast

# Each may import only from those before it.
LAYERS = (
    "core language runtime data grow prune simplify learning emit sql draw review verifying "
    "importing model scoring api estimators cli __main__"
)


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
