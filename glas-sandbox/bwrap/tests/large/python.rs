//! Python with uv, a plain virtual environment and Poetry. Each installs the project as editable.

use crate::project::{Project, tool};

pub(crate) const TEST: &str = r#"from sample import answer

def test_answer():
    assert answer() == 42, f"answer was {answer()}"
"#;
/// pytest depends on `packaging`, so each environment has it.
pub(crate) const CODE: &str = "from packaging.version import Version

def answer():
    return Version('2.0').major * 21
";
const SOURCE: &str = "src/sample/__init__.py";
const HATCHLING: &str = "requires = ['hatchling']\nbuild-backend = 'hatchling.build'";

fn project(build_system: &str, more: &str) -> Project {
    let manifest = format!(
        "[project]\nname = 'sample'\nversion = '1.0'\nrequires-python = '>=3.11'\n\
         dependencies = ['packaging']\n[dependency-groups]\ndev = ['pytest']\n\
         [build-system]\n{build_system}\n{more}"
    );
    let mut project = Project::new();
    project.file("pyproject.toml", &manifest).file(SOURCE, CODE).file("tests/test_it.py", TEST);
    project.file(".gitignore", "__pycache__/\n").install(&format!(
        r#"for wheel in {}/*.whl; do
            name=$(basename "$wheel" | cut -d- -f1 | tr A-Z_. a-z--)
            mkdir -p "$SERVED/simple/$name"; ln -s "$wheel" "$SERVED/simple/$name/"
        done"#,
        tool("wheels")
    ));
    project
}

/// A script that puts uv's program into `folder`.
fn unpack_uv(folder: &str) -> String {
    format!(
        r#"python3 -m zipfile -e "$SERVED"/simple/uv/*.whl ../uv
        install -D -t {folder} ../uv/*.data/scripts/*"#
    )
}

fn uv(mut project: Project) {
    project.file("~/.config/uv/uv.toml", "[[index]]\nurl = '$REGISTRY/simple'\ndefault = true\n");
    project.install(&unpack_uv("~/.local/bin")).install("uv sync; test -f .venv/.gitignore");
    project.passes("uv run pytest", "1 passed", SOURCE);
}

#[test]
fn uv_with_an_environment_that_ignores_itself() {
    uv(project(HATCHLING, ""));
}

#[test]
fn uv_on_old_bubblewrap() {
    let mut project = project(HATCHLING, "");
    project.old_bubblewrap();
    uv(project);
}

#[test]
fn an_activated_venv() {
    let pip = "[global]\nindex-url = $REGISTRY/simple\ntrusted-host = registry.test\n";
    project(HATCHLING, "")
        .file(".gitignore", "__pycache__/\n.venv/\n")
        .file("~/.config/pip/pip.conf", pip)
        .install("python3 -m venv .venv; .venv/bin/pip install --editable . pytest")
        .profile(". .venv/bin/activate")
        .passes("pytest", "1 passed", SOURCE);
}

#[test]
fn poetry_from_pipx_with_its_environment_in_the_cache() {
    let backend = "requires = ['poetry-core']\nbuild-backend = 'poetry.core.masonry.api'";
    project(backend, "[[tool.poetry.source]]\nname = 'own'\nurl = '$REGISTRY/simple'\n")
        .install(&unpack_uv("../installer"))
        .install(
            r#"venv=~/.local/share/pipx/venvs/poetry
            python3 -m venv --without-pip $venv
            ../installer/uv pip install --no-cache --python $venv --default-index "$REGISTRY/simple" poetry
            ln -s $venv/bin/poetry ~/.local/bin/
            poetry install
            ls ~/.cache/pypoetry/virtualenvs/sample-*/bin/pytest"#,
        )
        .passes("poetry run pytest", "1 passed", SOURCE);
}
