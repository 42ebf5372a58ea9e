//! The protocol on stdio, and input that is no message.

use glas_testbed::World;
use serde_json::json;

use super::client::{Client, message};

#[test]
fn revisions_are_agreed_on_and_bad_lines_get_an_error_each() {
    let world = World::new([]);
    let mut client = Client::stdio(&world);
    for (asked, agreed) in
        [("2025-06-18", "2025-06-18"), ("2025-11-25", "2025-11-25"), ("1999", "2025-11-25")]
    {
        let response = client.request("initialize", &json!({ "protocolVersion": asked }));
        assert_eq!(response["result"]["protocolVersion"], agreed);
    }
    let ping = message("ping", &json!({}));
    let future = json!({ "_meta": {
        "io.modelcontextprotocol/protocolVersion": "2099-01-01",
        "io.modelcontextprotocol/clientCapabilities": {},
    } });
    for (line, code) in [
        ("not json".to_owned(), -32700),
        ("[".repeat(100_000), -32700),
        (" ".repeat(3 << 20), -32600),
        (format!("[{ping}]"), -32600),
        (json!({ "jsonrpc": "2.0", "id": null, "method": "ping" }).to_string(), -32600),
        (message("resources/list", &json!({})).to_string(), -32601),
        (message("tools/call", &json!({ "name": "approve" })).to_string(), -32602),
        (message("server/discover", &json!({})).to_string(), -32602),
        (message("tools/list", &future).to_string(), -32022),
    ] {
        client.send(&line);
        assert_eq!(client.receive()["error"]["code"], code, "{line:.80}");
    }
    client.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
    client.send(&format!("\r\n\u{feff}{ping}\r"));
    assert_eq!(client.receive(), json!({ "jsonrpc": "2.0", "id": 1, "result": {} }));

    // A request that waits holds up no other.
    let waiting = client.propose("write_file", &json!({ "path": "a", "content": "a" }));
    let arguments = json!({ "invocation_id": waiting["invocation_id"], "wait_seconds": 50 });
    client.send(
        &message("tools/call", &json!({ "name": "get_invocation", "arguments": arguments }))
            .to_string(),
    );
    assert_eq!(client.request("ping", &json!({}))["result"], json!({}));
}
