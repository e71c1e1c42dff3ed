//! An HTTP server on loopback that serves a folder, and misbehaves on request.

use std::{
    collections::VecDeque,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Closes the connection halfway through the file.
    Drop,
    Stall,
    Status(u16),
    WrongBytes,
}

#[derive(Default)]
pub struct State {
    /// The faults for the next requests whose path holds the text.
    pub faults: VecDeque<(String, Fault)>,
    /// Each request's first line and headers.
    pub requests: Vec<String>,
}

pub struct Server {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

impl Server {
    pub fn serve(folder: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (state, folder) = (Arc::<Mutex<State>>::default(), folder.to_owned());
        let shared = state.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (state, folder) = (shared.clone(), folder.clone());
                std::thread::spawn(move || answer(stream, folder, &state));
            }
        });
        Self { url, state }
    }

    pub fn misbehave(&self, path: &str, faults: &[Fault]) {
        self.state
            .lock()
            .unwrap()
            .faults
            .extend(faults.iter().map(|fault| (path.to_owned(), *fault)));
    }

    pub fn requests_for(&self, path: &str) -> Vec<String> {
        self.state
            .lock()
            .unwrap()
            .requests
            .iter()
            .filter(|request| request.contains(path))
            .cloned()
            .collect()
    }
}

fn answer(mut stream: TcpStream, folder: PathBuf, state: &Mutex<State>) -> std::io::Result<()> {
    let head: Vec<_> = BufReader::new(&stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or("/");
    let fault = {
        let mut state = state.lock().unwrap();
        state.requests.push(head.join("\n"));
        let due = state.faults.iter().position(|(text, _)| path.contains(text));
        due.and_then(|index| state.faults.remove(index)).map(|(_, fault)| fault)
    };
    let file =
        folder.join(percent_encoding::percent_decode_str(&path[1..]).decode_utf8_lossy().as_ref());
    let file = if file.is_dir() { file.join("index.html") } else { file };
    let from = head.iter().find_map(|line| {
        line.to_lowercase().strip_prefix("range: bytes=")?.trim_end_matches('-').parse().ok()
    });
    let (status, mut body) = match (fault, std::fs::read(&file)) {
        (Some(Fault::Status(status)), _) => (status, Vec::new()),
        (_, Ok(mut bytes)) => {
            from.map_or((200, bytes.clone()), |from| (206, bytes.split_off(from)))
        }
        (_, Err(_)) => (404, Vec::new()),
    };
    let kind = if file.ends_with("index.html") { "text/html" } else { "application/octet-stream" };
    write!(
        stream,
        "HTTP/1.1 {status} -\r\nContent-Length: {}\r\nContent-Type: {kind}\r\nConnection: \
         close\r\n\r\n",
        body.len()
    )?;
    match fault {
        Some(Fault::Drop) => body.truncate(body.len() / 2),
        Some(Fault::Stall) => std::thread::sleep(Duration::from_secs(20)),
        Some(Fault::WrongBytes) => body.iter_mut().for_each(|byte| *byte ^= 1),
        _ => {}
    }
    stream.write_all(&body)
}
