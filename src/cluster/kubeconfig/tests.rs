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
    Credentials::read(
        text.as_ref(),
        Reading { leeway: &Leeway::default(), context: None, server: None },
    )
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
    let reading = Reading {
        leeway: &Leeway::default(),
        context: Some("x"),
        server: Some("https://other.test/k8s"),
    };
    let config = Credentials::read(text.as_bytes(), reading).unwrap().config();
    assert_eq!(config.cluster_url, "https://other.test/k8s");
}

#[test]
fn an_allowed_plugin_is_that_program_alone() {
    let leeway = &Leeway { allow_exec: vec!["aws".into()], ..Leeway::default() };
    let read = |exec: &str| {
        let reading = Reading { leeway, context: None, server: None };
        Credentials::read(file("", &format!("exec: {exec}")).as_bytes(), reading)
            .err()
            .map(|it| it.reason)
    };
    assert_eq!(read("{command: aws, env: [{name: AWS_PROFILE, value: a}]}"), None);
    assert_eq!(read("{command: /tmp/aws}"), Some(Reason::UnsafeKubeconfig));
    assert_eq!(
        read("{command: aws, env: [{name: LD_PRELOAD, value: a}]}"),
        Some(Reason::UnsafeKubeconfig)
    );
}

#[test]
fn a_file_past_a_limit_is_refused_by_that_limit() {
    let level = |it: usize| format!("a{it}: &a{it} [{}]\n", format!("*a{},", it - 1).repeat(9));
    let bomb = ["a0: &a0 [x]\n".into()].into_iter().chain((1..12).map(level)).collect::<String>();
    let deep = format!("x: {}{}", "[".repeat(100), "]".repeat(100));
    let aliases = format!("a: &a x\nb: [{}]", "*a,".repeat(1001));
    for (more, cause) in [
        (bomb, "limits"),
        (deep, "64 levels"),
        (aliases, "1000 aliases"),
        ("#".repeat(1 << 20), "1 MiB"),
    ] {
        let fault = refusal(file("", "") + &more);
        assert!(fault.message.contains(cause), "{cause}: {fault}");
    }
}

proptest::proptest! {
    #[test]
    fn arbitrary_bytes_are_refused_without_a_panic(bytes: Vec<u8>) {
        assert!(read(bytes).is_err());
    }

    #[test]
    fn a_damaged_file_never_panics_and_never_shows_its_token(at: proptest::sample::Index, cut in 0..8usize, damage in "[ -~\n\t\u{80}-\u{ff}]{0,8}") {
        let mut text = file("", "").into_bytes();
        let at = at.index(text.len());
        text.splice(at..text.len().min(at + cut), damage.bytes());
        match read(text) {
            Ok(credentials) => drop(credentials.config()),
            Err(fault) => assert!(!fault.message.contains(TOKEN), "{fault}"),
        }
    }
}
