//! Programs that ask much of the kernel, under the default limits and the system call filter.

use glas_sandbox_bwrap::Bwrap;
use glas_testkit::sandbox::{SandboxFixture, output};
use serde_json::json;

/// Runs `line` beside one file, on a machine that seems to have 2 GiB.
async fn run_with(name: &str, content: &str, line: &str) -> String {
    let fixture = SandboxFixture::default();
    fixture.put("machine/proc/meminfo", "MemTotal: 2097152 kB\n");
    fixture.put(&format!("files/{name}"), content);
    let settings = std::fs::read_dir("/etc").unwrap().map(|entry| entry.unwrap().path());
    let is_needed = |path: &std::path::PathBuf| {
        ["/etc/java", "/etc/chromium", "/etc/fonts"]
            .iter()
            .any(|start| path.to_string_lossy().starts_with(start))
    };
    let read_only: Vec<_> = settings.filter(is_needed).collect();
    let config = json!({ "read_only": read_only, "toolchains": ["node"] });
    let provider = Bwrap::new(serde_json::from_value(config).unwrap()).unwrap();
    let workspace = fixture.open(&provider.on_machine(fixture.path("machine"))).await;
    output(&*workspace, &format!("grep -q 'Seccomp:.2' /proc/self/status && {{ {line}; }}")).await
}

#[tokio::test]
async fn chromium_runs_a_page() {
    let page = "<body><script>document.body.textContent = 'ran-' + 6 * 7</script>";
    let line = r#""$(command -v chromium || command -v chromium-browser)" --headless --no-sandbox \
        --disable-gpu --disable-background-networking --dump-dom "file://$PWD/page.html""#;
    let printed = run_with("page.html", page, line).await;
    assert!(printed.contains("ran-42"), "{printed}");
}

#[tokio::test]
async fn a_jvm_reserves_more_than_the_machine_has_and_starts_programs() {
    let source = r#"class Main { public static void main(String[] none) throws Exception {
        new java.net.ServerSocket(0).close();
        new ProcessBuilder("echo", "ran-" + 6 * 7).inheritIO().start().waitFor();
    } }"#;
    assert_eq!(run_with("Main.java", source, "java -Xmx16g Main.java").await, "ran-42\n");
}

#[tokio::test]
async fn node_reserves_gigabytes_for_webassembly() {
    let source =
        "const kept = Array.from({ length: 8 }, () => new WebAssembly.Memory({ initial: 1 }));
        require('fs').promises.readFile(__filename).then(() => console.log(kept.length));";
    assert_eq!(run_with("wasm.js", source, "node wasm.js").await, "8\n");
}

#[tokio::test]
async fn a_debugger_stops_at_a_breakpoint() {
    let source = "int twice(int n) { return 2 * n; } int main(void) { return twice(21); }";
    let line = "cc -g main.c && gdb -batch -ex 'break twice' -ex run -ex finish ./a.out";
    let printed = run_with("main.c", source, line).await;
    assert!(printed.contains("twice (n=21)") && printed.contains("= 42"), "{printed}");
    assert!(!printed.contains("Operation not permitted"), "{printed}");
}

#[tokio::test]
async fn a_sanitizer_maps_its_terabytes_and_finds_a_leak() {
    let source = "#include <stdlib.h>\nint main(void) { for (int n = 0; n < 9; n++) malloc(7); }";
    let printed = run_with("main.c", source, "cc -w -fsanitize=address main.c && ! ./a.out").await;
    assert!(printed.contains("detected memory leaks"), "{printed}");
}
