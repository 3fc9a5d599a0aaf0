use super::*;

const TOKEN: &str = "hunter2";

fn file(cluster: &str, user: &str) -> String {
    format!(
        "clusters:\n- name: c\n  cluster:\n    server: https://edge.test:6443\n    {cluster}\n\
         users:\n- name: u\n  user:\n    token: {TOKEN}\n    {user}\n\
         contexts:\n- name: x\n  context: {{cluster: c, user: u}}\n"
    )
}

fn read(text: impl AsRef<[u8]>) -> Result<Credentials, Fault> {
    Credentials::read(text.as_ref(), Overrides::default())
}

fn refusal(text: impl AsRef<[u8]>) -> Fault {
    let fault = read(text).err().expect("the kubeconfig was accepted");
    assert!(!fault.message.contains(TOKEN), "{fault}");
    fault
}

#[test]
fn a_field_that_reaches_outside_is_refused_by_name() {
    let in_user = ["exec: {command: x}", "auth-provider: {name: gcp}", "tokenFile: /t"]
        .into_iter()
        .chain(["client-key: /k", "client-certificate: /c", "as: root"]);
    let in_cluster =
        ["certificate-authority: /ca", "proxy-url: http://p", "insecure-skip-tls-verify: true"];
    let files = in_user.map(|it| (it, file("", it))).chain(in_cluster.map(|it| (it, file(it, ""))));
    for (line, text) in files {
        let fault = refusal(text);
        assert_eq!(fault.reason, Reason::UnsafeKubeconfig, "{line}");
        assert!(fault.message.contains(line.split(':').next().unwrap()), "{fault}");
    }
    assert_eq!(refusal(file("", "").replace("https", "http")).reason, Reason::UnsafeKubeconfig);
}

#[test]
fn files_are_read_as_people_save_them() {
    let plain = file("", "");
    let json = serde_saphyr::from_str::<serde_json::Value>(&plain).unwrap().to_string();
    let utf16 = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 7] = [
        json.into(),
        utf16,
        plain.replace('\n', "\r\n").into(),
        format!("\u{feff}---\n{plain}").into(),
        plain.replace(TOKEN, &format!("\"{TOKEN}\\n\"")).into(),
        file("insecure-skip-tls-verify: false", "exec: null").into(),
        format!("{plain}- name: broken\n  context: {{user: nobody}}\ncurrent-context: x\n").into(),
    ];
    for (index, variant) in variants.iter().enumerate() {
        assert!(read(variant).unwrap() == read(&plain).unwrap(), "variant {index}");
    }
}

#[test]
fn a_broken_file_gets_its_cause_and_is_never_quoted() {
    let plain = file("", "");
    for (text, cause) in [
        (file("", "bad: [unclosed"), "at line"),
        (file("", &format!("token: {TOKEN}")), "a key twice at line 10"),
        (format!("clusters: {TOKEN}"), "wrong type at line 1"),
        (STANDARD.encode(&plain), "encoded twice"),
        (plain.replace("user: u", "user: v"), "the user \"v\" is not defined"),
        (format!("{plain}- name: y\n  context: {{}}\n"), "several contexts"),
        (plain.replace(TOKEN, "\"a\\nb\""), "no HTTP header"),
        (plain.replace("//", &format!("//a:{TOKEN}@")), "password"),
        (file("certificate-authority-data: '!'", ""), "not base64"),
        (file("certificate-authority-data: YQ==", ""), "no PEM certificate"),
        (file("", "client-key-data: YQ=="), "given together"),
        (" \n".into(), "empty"),
    ] {
        let fault = refusal(text);
        assert_eq!(fault.reason, Reason::InvalidKubeconfig);
        assert!(fault.message.contains(cause), "{cause}: {fault}");
    }
}

#[test]
fn the_member_cluster_chooses_the_context_and_the_server() {
    let text = format!("{}- name: y\n  context: {{}}\ncurrent-context: y\n", file("", ""));
    let overrides = Overrides { context: Some("x"), server: Some("https://other.test/k8s") };
    let config = Credentials::read(text.as_bytes(), overrides).unwrap().config();
    assert_eq!(config.cluster_url, "https://other.test/k8s");
}
