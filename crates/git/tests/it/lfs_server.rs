//! The least of an LFS server: the batch API and basic transfers, on loopback.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

type Objects = Mutex<HashMap<String, Vec<u8>>>;

/// Starts an empty server, and returns its URL.
pub fn start() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (own_url, objects) = (url.clone(), Arc::new(Objects::default()));
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let (url, objects) = (own_url.clone(), objects.clone());
            std::thread::spawn(move || answer(&stream.unwrap(), &url, &objects));
        }
    });
    url
}

fn answer(mut stream: &TcpStream, url: &str, objects: &Objects) {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(request) = head.first() else { return };
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();

    let mut objects = objects.lock().unwrap();
    let reply = match request.split(' ').collect::<Vec<_>>()[..] {
        ["POST", "/objects/batch", _] => {
            let mut batch: Value = serde_json::from_slice(&body).unwrap();
            let operation = batch["operation"].as_str().unwrap().to_owned();
            for object in batch["objects"].as_array_mut().unwrap() {
                let href = format!("{url}/{}", object["oid"].as_str().unwrap());
                object["actions"] = json!({ &operation: { "href": href } });
            }
            json!({ "objects": batch["objects"] }).to_string().into_bytes()
        }
        ["PUT", path, _] => {
            objects.insert(path.to_owned(), body);
            Vec::new()
        }
        ["GET", path, _] => objects[path].clone(),
        _ => panic!("unexpected {request}"),
    };
    let headers = "Content-Type: application/vnd.git-lfs+json\r\nConnection: close";
    write!(stream, "HTTP/1.1 200 OK\r\n{headers}\r\nContent-Length: {}\r\n\r\n", reply.len())
        .unwrap();
    stream.write_all(&reply).unwrap();
}
