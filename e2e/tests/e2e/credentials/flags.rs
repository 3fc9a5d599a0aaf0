//! The flags by which an operator lets a kubeconfig ask for more.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use testbed::{Proxy, Weir, scratch_dir};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::TcpStream,
};

use super::{
    encoded,
    front::{Front, Manner, listen},
    kubeconfig, refused, server_of, token_of, works,
};
use crate::bed::Bed;

const UNSAFE: &str = "UnsafeKubeconfig";

/// A bed whose Weir has this flag, and still refuses what each of the other flags allows.
async fn bed_with(flag: &str) -> Result<Bed> {
    let mut bed = Bed::unregistered().await?;
    bed.weir.kill()?;
    let launch = Weir::with_kubeconfig(bed.hub.kubeconfig());
    bed.weir = launch.args(["--installation", &bed.id, flag]).start().await?;

    let edge = &bed.edges[0];
    let plain = json!(format!("http://{}", edge.plane.address()));
    for (needed, part, field, value) in [
        ("--allow-exec", "user", "exec", plugin("false", &json!([]))),
        ("--allow-plain-http", "cluster", "server", plain.clone()),
        ("--allow-insecure-tls", "cluster", "insecure-skip-tls-verify", json!(true)),
        ("--allow-proxy", "cluster", "proxy-url", plain),
    ] {
        if needed != flag {
            let mut file = kubeconfig(&server_of(edge), &token_of(edge));
            file[format!("{part}s")][0][part][field] = value;
            refused(&bed, &file, UNSAFE, needed).await?;
        }
    }
    Ok(bed)
}

fn plugin(command: &str, args: &Value) -> Value {
    json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": command,
        "args": args,
        "interactiveMode": "Never",
    })
}

#[tokio::test]
async fn allow_exec_runs_the_named_program_and_no_other() -> Result<()> {
    let bed = bed_with("--allow-exec=cat").await?;
    let (edge, folder) = (&bed.edges[0], scratch_dir("exec")?);
    let answer = folder.path().join("credential");
    let credential = json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": token_of(edge),
    });
    std::fs::write(&answer, credential.to_string())?;
    let running = |plugin: &Value| kubeconfig(&server_of(edge), &json!({"exec": plugin}));

    let namesake = folder.path().join("cat").display().to_string();
    refused(&bed, &running(&plugin(&namesake, &json!([answer]))), UNSAFE, "exec").await?;
    let mut cat = plugin("cat", &json!([answer]));
    cat["env"] = json!([{"name": "PATH", "value": folder.path()}]);
    refused(&bed, &running(&cat), UNSAFE, "env").await?;

    cat["env"] = json!([{"name": "AWS_PROFILE", "value": "edge"}]);
    works(&bed, &running(&cat)).await
}

#[tokio::test]
async fn allow_plain_http_connects_without_tls() -> Result<()> {
    let bed = bed_with("--allow-plain-http").await?;
    let edge = &bed.edges[0];
    let front = Front::start(edge, Manner { plain: true, ..Manner::default() }).await?;
    works(&bed, &front.kubeconfig(&token_of(edge))).await
}

#[tokio::test]
async fn allow_insecure_tls_skips_the_check_only_for_a_file_that_asks() -> Result<()> {
    let bed = bed_with("--allow-insecure-tls").await?;
    let [edge, other] = &bed.edges;
    let mut server = server_of(edge);
    server["certificate-authority-data"] = encoded(other.plane.ca_pem()).into();
    refused(&bed, &kubeconfig(&server, &token_of(edge)), "Unreachable", "certificate").await?;

    let server = json!({"server": server["server"], "insecure-skip-tls-verify": true});
    works(&bed, &kubeconfig(&server, &token_of(edge))).await
}

#[tokio::test]
async fn allow_proxy_connects_through_an_http_or_a_socks_proxy() -> Result<()> {
    let bed = bed_with("--allow-proxy").await?;
    let edge = &bed.edges[0];
    // The kubeconfig names this server, and only the proxies know a way past it.
    let direct = Proxy::start(edge.plane.address()).await?;
    direct.freeze();
    let (named, target) = (direct.address(), edge.plane.address());

    for scheme in ["http", "socks5"] {
        let (address, _proxy) = listen(move |mut client| async move {
            if scheme == "http" {
                accept_connect(&mut client, named).await?;
            } else {
                accept_socks(&mut client, named).await?;
            }
            copy_bidirectional(&mut client, &mut TcpStream::connect(target).await?).await?;
            Ok(())
        })
        .await?;
        let mut server = server_of(edge);
        server["server"] = format!("https://{named}").into();
        server["proxy-url"] = format!("{scheme}://{address}").into();
        works(&bed, &kubeconfig(&server, &token_of(edge))).await?;
    }
    assert_eq!(direct.total_connections(), 0);
    Ok(())
}

async fn accept_connect(client: &mut TcpStream, named: SocketAddr) -> Result<()> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(client.read_u8().await?);
    }
    ensure!(head.starts_with(format!("CONNECT {named} ").as_bytes()), "another server");
    Ok(client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?)
}

/// SOCKS 5 without authentication, for a server that is named by its IPv4 address.
async fn accept_socks(client: &mut TcpStream, named: SocketAddr) -> Result<()> {
    let (mut greeting, mut request) = ([0; 3], [0; 10]);
    client.read_exact(&mut greeting).await?;
    client.write_all(&[5, 0]).await?;
    client.read_exact(&mut request).await?;
    let [high, low] = named.port().to_be_bytes();
    ensure!(request == [5, 1, 0, 1, 127, 0, 0, 1, high, low], "another server");
    Ok(client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?)
}
