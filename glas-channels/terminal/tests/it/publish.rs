//! `--publish`.

use std::io::{Read as _, Write as _};
use std::net::{Shutdown, TcpListener, TcpStream};

use glas_core::series::PublishedPort;
use glas_testbed::{World, wait_for};
use glas_testkit::Reply;
use serde_json::json;

use crate::piped::PipedChat;
use crate::support::new_chat;

/// Listens at the address and port that it is given, and sends back each byte as it comes.
const ECHO: &str = "import socket, sys, threading
family = socket.AF_INET6 if ':' in sys.argv[1] else socket.AF_INET
server = socket.create_server((sys.argv[1], int(sys.argv[2])), family=family)
open('/tmp/' + sys.argv[2], 'w')
def serve(client):
    with client:
        while data := client.recv(4096):
            client.sendall(data)
while True:
    threading.Thread(target=serve, args=(server.accept()[0],)).start()
";

fn serve(address: &str, port: u16) -> String {
    format!("python3 echo.py {address} {port} & until test -e /tmp/{port}; do sleep 0.01; done;")
}

/// The host's ports, from the lines that announce them.
fn announced(printed: &str) -> Vec<u16> {
    let port = |line: &str| line.split_once("is at http://127.0.0.1:")?.1.parse().ok();
    printed.lines().filter_map(port).collect()
}

fn echoes(mut stream: &TcpStream) -> bool {
    let mut answer = [0; 4];
    stream.write_all(b"ping").and_then(|()| stream.read_exact(&mut answer)).is_ok()
        && answer == *b"ping"
}

fn connect(port: u16) -> TcpStream {
    TcpStream::connect(("127.0.0.1", port)).unwrap()
}

#[test]
fn a_chats_servers_are_reached_between_messages_and_in_a_later_sandbox() {
    let all = [serve("127.0.0.1", 3000), serve("::1", 3001), serve("0.0.0.0", 3002)].concat();
    let done = || Reply::text("Done.");
    let again = Reply::shell(serve("127.0.0.1", 3000));
    let world = World::new([Reply::shell(all), done(), done(), again, done()]);
    world.write("repo/echo.py", ECHO);
    let mut chat = new_chat(&world);
    chat.args(["--publish", "0:3000", "--publish", "0:3001", "--publish", "0:3002"]);
    let chat = PipedChat::open(&world, chat);
    let ports = announced(&chat.send(""));
    assert!(ports.len() == 3 && !echoes(&connect(ports[0])));
    assert!(TcpStream::connect(("127.0.0.2", ports[0])).is_err());

    chat.says("Start", "Still running: python3 echo.py ::1 3001");
    assert!(world.model.requests()[0].mentions(&format!("http://127.0.0.1:{}", ports[0])));
    let mut open: Vec<_> = ports.iter().map(|port| connect(*port)).collect();
    assert!(open.iter().all(echoes));
    chat.send("Thanks");
    assert!(open.iter().all(echoes));
    let published = world.evidence("last").published_ports;
    assert_eq!(published[1], PublishedPort { host_port: ports[1], port: 3001 });
    world.glas(&["show"]).ok().says(&format!("port 3002 at 127.0.0.1:{}", ports[2]));
    world.glas(&["audit"]).ok().says("port.published");

    while open.len() < 128 {
        open.push(connect(ports[0]));
        assert!(echoes(open.last().unwrap()));
    }
    assert!(!echoes(&connect(ports[0])));
    // The end of one direction passes through, and the other's then comes back.
    open[0].shutdown(Shutdown::Write).unwrap();
    assert_eq!(open[0].read(&mut [0]).unwrap(), 0);
    wait_for("room for a connection", || echoes(&connect(ports[0])).then_some(()));
    drop(open);

    chat.send("/stop");
    assert!(!echoes(&connect(ports[0])));
    chat.send("Start again");
    assert!(echoes(&connect(ports[0])));
    chat.leave().ok();
}

#[test]
fn a_run_publishes_while_it_lasts() {
    let waiting = serve("127.0.0.1", 3000) + "sleep 600";
    let world = World::new([Reply::shell(waiting)]);
    world.write("repo/echo.py", ECHO);
    let run = world.spawn(world.run_command().args(["--publish", "0:3000"]));
    let port = wait_for("the address", || announced(&run.stderr()).pop());
    wait_for("the server", || echoes(&connect(port)).then_some(()));
    assert!(world.journal("last").iter().any(|record| record.kind == "port.published"));
}

#[test]
fn a_port_that_cannot_work_is_refused_before_any_run() {
    let world = World::new([]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    world.run(&["--publish", &port]).exits(2).says("it is in use").says("HOSTPORT");
    world.finish(new_chat(&world).args(["--publish", &port])).exits(2).says("it is in use");
    for bad in ["0", "web", "70000", "3000:0", "0.0.0.0:80:3000", ""] {
        world.run(&["--publish", bad]).exits(2).says("always 127.0.0.1");
    }
    world.run_request(&json!({ "publish": [3000] })).exits(2).says("unknown field");

    world.set("sandboxes", "config.network", json!([format!("127.0.0.1:{port}")]));
    world.run(&["--publish", &format!("0:{port}")]).exits(2).says("lead to your machine");
    drop(taken);
    world.set("sandboxes", "provider", "host").set("sandboxes", "config", json!({}));
    world.run(&["--publish", &port]).exits(2).says("listen on your machine itself");
    assert_eq!(world.glas(&["runs", "--json"]).ok().json(), json!([]));
}
