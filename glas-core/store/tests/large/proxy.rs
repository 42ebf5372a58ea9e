//! A proxy in front of PostgreSQL that cuts the store's main connection at a chosen request.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Read as _, Write as _};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use glas_counterparts::postgres::Postgres;

/// Which request is cut. A request is all up to a message that the server must answer.
#[derive(Clone, Copy, Debug)]
pub(crate) enum At {
    /// The one after this many others.
    Request(usize),
    /// The next that runs a statement which starts so.
    Statement(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Loss {
    /// The server never gets the request, and sees the connection end.
    Request,
    /// The server carries the request out, and the client never hears of it.
    Answer,
    /// The server never gets the request and is told nothing, so it keeps the transaction's locks.
    Silent,
}

#[derive(Default)]
struct State {
    cuts: VecDeque<(At, Loss)>,
    /// Whether a cut is followed by an outage.
    stay_down: bool,
    is_down: bool,
    /// The server's ends of the connections that were lost silently.
    left_open: Vec<TcpStream>,
}

pub(crate) struct Proxy {
    pub(crate) url: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub(crate) fn start(server: &Postgres) -> Self {
        let url = server.url();
        let upstream = url.split(['@', '/']).nth(3).unwrap().to_owned();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let url = url.replace(&upstream, &listener.local_addr().unwrap().to_string());
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if !shared.lock().unwrap().is_down
                    && let Ok(server) = TcpStream::connect(&upstream)
                {
                    let state = Arc::clone(&shared);
                    thread::spawn(move || relay(&client, &server, &state));
                }
            }
        });
        Self { url, state }
    }

    /// Makes these cuts, each counted from the one before.
    pub(crate) fn cut(&self, cuts: &[(At, Loss)]) {
        self.state.lock().unwrap().cuts = cuts.iter().copied().collect();
    }

    /// Makes one cut, and then takes no connection until [`come_back`](Self::come_back).
    pub(crate) fn cut_and_stay_down(&self, at: At, loss: Loss) {
        self.cut(&[(at, loss)]);
        self.state.lock().unwrap().stay_down = true;
    }

    pub(crate) fn go_down(&self) {
        self.state.lock().unwrap().is_down = true;
    }

    pub(crate) fn is_down(&self) -> bool {
        self.state.lock().unwrap().is_down
    }

    pub(crate) fn come_back(&self) {
        let mut state = self.state.lock().unwrap();
        (state.is_down, state.stay_down) = (false, false);
    }

    /// Whether every cut was made. Any that was not is called off.
    pub(crate) fn made_every_cut(&self) -> bool {
        std::mem::take(&mut self.state.lock().unwrap().cuts).is_empty()
    }
}

impl State {
    /// What becomes of a request that runs `sql`.
    fn loss_of(&mut self, sql: &str) -> Option<Loss> {
        match &mut self.cuts.front_mut()?.0 {
            At::Request(0) => {}
            At::Statement(start) if sql.starts_with(*start) => {}
            At::Statement(_) => return None,
            At::Request(others) => {
                *others -= 1;
                return None;
            }
        }
        self.is_down = self.stay_down;
        self.cuts.pop_front().map(|(_, loss)| loss)
    }
}

fn relay(client: &TcpStream, server: &TcpStream, state: &Mutex<State>) {
    let muted = AtomicBool::new(false);
    for stream in [client, server] {
        let _ = stream.set_nodelay(true);
    }
    thread::scope(|scope| {
        scope.spawn(|| {
            let (mut from, mut to, mut bytes) = (server, client, vec![0; 1 << 16]);
            while let Ok(count @ 1..) = from.read(&mut bytes) {
                if !muted.load(Ordering::SeqCst) {
                    let _ = to.write_all(&bytes[..count]);
                }
            }
            let _ = client.shutdown(Shutdown::Both);
        });
        if let Ok(Loss::Silent) = pass_requests(client, server, state, &muted) {
            state.lock().unwrap().left_open.push(server.try_clone().unwrap());
            let _ = client.shutdown(Shutdown::Both);
        } else {
            // The server does all that it was sent before it sees the end, and then closes.
            let _ = server.shutdown(Shutdown::Write);
        }
    });
}

/// Passes the client's messages on until one is cut.
fn pass_requests(
    mut client: &TcpStream,
    mut server: &TcpStream,
    state: &Mutex<State>,
    muted: &AtomicBool,
) -> io::Result<Loss> {
    // The first message has no tag.
    server.write_all(&read_message(client)?)?;
    let (mut prepared, mut request, mut sql) = (HashMap::new(), Vec::new(), String::new());
    let mut is_main = false;
    loop {
        let mut tag = [0];
        client.read_exact(&mut tag)?;
        let message = read_message(client)?;
        request.extend(tag.iter().chain(&message));
        let text = |at: usize| {
            String::from_utf8_lossy(message[4..].split(|byte| *byte == 0).nth(at).unwrap())
        };
        match &tag {
            b"P" => drop(prepared.insert(text(0).into_owned(), text(1).into_owned())),
            b"B" => sql.clone_from(&prepared[&*text(1)]),
            b"Q" => sql = text(0).into_owned(),
            _ => {}
        }
        if b"PBDEC".contains(&tag[0]) {
            continue;
        }
        // The connection that renews leases does not set this.
        is_main |= sql.starts_with("SET idle_in_transaction_session_timeout");
        if let Some(loss) = is_main.then(|| state.lock().unwrap().loss_of(&sql)).flatten() {
            muted.store(true, Ordering::SeqCst);
            if let Loss::Answer = loss {
                server.write_all(&request)?;
            }
            return Ok(loss);
        }
        server.write_all(&std::mem::take(&mut request))?;
        sql.clear();
    }
}

/// A message's length, which counts itself, and its body.
fn read_message(mut from: &TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut message = length.to_vec();
    message.resize(u32::from_be_bytes(length) as usize, 0);
    from.read_exact(&mut message[4..]).map(|()| message)
}
