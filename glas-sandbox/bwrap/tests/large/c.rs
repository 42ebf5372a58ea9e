//! C with `make` and with `cmake`, linked to the system's zlib.

use crate::project::Project;

/// The Adler-32 sum of one byte has that byte, plus one, in its lower half.
const CODE: &str = "#include <zlib.h>
int answer(void) { Bytef half = 21; return 2 * ((adler32(1, &half, 1) & 0xffff) - 1); }
";
const TEST: &str = r#"#include <stdio.h>
int answer(void);
int main(void) { printf("answer was %d\n", answer()); return answer() != 42; }
"#;
const MAKEFILE: &str = "LDLIBS = -lz
.PHONY: test
test: check
\t./check
check: check.o answer.o
";
const CMAKE_LISTS: &str = "cmake_minimum_required(VERSION 3.20)
project(sample C)
find_package(ZLIB REQUIRED)
add_executable(check check.c answer.c)
target_link_libraries(check ZLIB::ZLIB)
enable_testing()
add_test(NAME check COMMAND check)
";

fn project() -> Project {
    let mut project = Project::new();
    project.file("answer.c", CODE).file("check.c", TEST);
    project
}

#[test]
fn make() {
    project().file("Makefile", MAKEFILE).file(".gitignore", "*.o\n/check\n").passes(
        "make test",
        "answer was 42",
        "answer.c",
    );
}

#[test]
fn cmake_with_a_configured_build_folder() {
    let command = "cmake --build build && ctest --test-dir build --output-on-failure";
    project()
        .file("CMakeLists.txt", CMAKE_LISTS)
        .file(".gitignore", "/build/\n")
        .install("cmake -S . -B build")
        .passes(command, "100% tests passed", "answer.c");
}
