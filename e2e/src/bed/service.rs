//! Plays the Kubernetes Service in front of the webhook's replicas: one address, and each connection to the next
//! replica in turn.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};

pub struct Service {
    pub port: u16,
    endpoints: Arc<Mutex<VecDeque<u16>>>,
}

impl Service {
    pub async fn start() -> Result<Self> {
        let port = super::processes::free_port()?;
        let listener = TcpListener::bind(("127.0.0.1", port)).await?;
        let endpoints = Arc::new(Mutex::new(VecDeque::new()));
        let shared = endpoints.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let mut endpoints = shared.lock();
                if let Some(endpoint) = endpoints.pop_front() {
                    endpoints.push_back(endpoint);
                    tokio::spawn(relay(client, endpoint));
                }
            }
        });
        Ok(Self { port, endpoints })
    }

    pub fn add(&self, port: u16) {
        self.endpoints.lock().push_back(port);
    }

    /// New connections go elsewhere. Open ones stay, as they do in a cluster.
    pub fn remove(&self, port: u16) {
        self.endpoints.lock().retain(|endpoint| *endpoint != port);
    }
}

async fn relay(mut client: TcpStream, port: u16) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}
