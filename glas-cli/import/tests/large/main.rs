//! Whole set-ups that are imported and then run, with the reference MCP server.
#![cfg(test)]

mod hermes;
mod openclaw;
#[expect(dead_code, reason = "the quick tests use the rest")]
#[path = "../it/support.rs"]
mod support;

use glas_testbed::installed;
use glas_testkit::Reply;

fn mcp_server() -> String {
    installed("mcp/node_modules/.bin/mcp-server-everything").display().to_string()
}

fn done() -> Reply {
    Reply::text("Done.")
}
