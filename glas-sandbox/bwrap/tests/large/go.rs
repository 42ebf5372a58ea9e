//! A Go module with a dependency in the module cache.

use crate::project::{Project, tool};

const CODE: &str = r#"package sample

import "example.test/double"

func Answer() int { return double.Of(21) }
"#;
const TEST: &str = r#"package sample

import "testing"

func TestAnswer(t *testing.T) {
	if Answer() != 42 {
		t.Fatalf("answer was %d", Answer())
	}
}
"#;
const PUBLISH: &str = r#"
    module=example.test/double@v1.0.0; versions=$SERVED/example.test/double/@v
    mkdir -p ../$module "$versions"; cd ..
    echo 'module example.test/double' | tee $module/go.mod >"$versions/v1.0.0.mod"
    echo 'package double; func Of(n int) int { return 2 * n }' >$module/double.go
    echo '{ "Version": "v1.0.0" }' >"$versions/v1.0.0.info"
    jar --create --no-manifest --file "$versions/v1.0.0.zip" $module/*
"#;

#[test]
fn go() {
    Project::new()
        .profile(&format!("PATH={}:$PATH", tool("go/go/bin")))
        .file("go.mod", "module example.test/sample\ngo 1.24\nrequire example.test/double v1.0.0\n")
        .file("sample.go", CODE)
        .file("sample_test.go", TEST)
        .install(PUBLISH)
        .install(r#"go env -w GOPROXY="$REGISTRY" GONOSUMDB=example.test; go mod tidy"#)
        .passes("go test ./...", "ok  \texample.test/sample", "sample.go");
}
