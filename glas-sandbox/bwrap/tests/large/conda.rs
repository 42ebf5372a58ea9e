//! A named environment from `environment.yml`, with conda and with micromamba.

use crate::project::{Project, tool};
use crate::python::{CODE, TEST};

fn project() -> Project {
    let mut project = Project::new();
    project
        .file("environment.yml", "name: sample\ndependencies: [python, pytest]\n")
        .file(".gitignore", "__pycache__/\n")
        .file("sample.py", CODE)
        .file("test_it.py", TEST)
        .file("~/.condarc", "channels: ['$REGISTRY/channel']\n")
        .install(&format!(r#"ln -s {} "$SERVED/channel""#, tool("conda-channel")));
    project
}

#[test]
fn conda_with_the_environment_activated_and_not() {
    let mut project = project();
    // micromamba makes the same folders as conda does, in a fraction of the time.
    project.install(
        r#"export MAMBA_ROOT_PREFIX=~/miniforge3
        "$SERVED/channel/micromamba" install --yes --no-pyc --name base conda
        "$SERVED/channel/micromamba" create --yes --no-pyc --file environment.yml"#,
    );
    project.profile(". ~/miniforge3/etc/profile.d/conda.sh");
    project.passes("conda run -n sample pytest", "1 passed", "sample.py");
    project.profile("conda activate sample").passes("pytest", "1 passed", "sample.py");
}

#[test]
fn micromamba_with_the_environment_activated() {
    project()
        .profile("export MAMBA_ROOT_PREFIX=~/micromamba")
        .install(
            r#"cp "$SERVED/channel/micromamba" ~/.local/bin/
            micromamba create --yes --no-pyc --file environment.yml"#,
        )
        .profile(r#"eval "$(micromamba shell hook --shell bash)"; micromamba activate sample"#)
        .passes("pytest", "1 passed", "sample.py");
}
