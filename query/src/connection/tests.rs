use std::fs;

use super::*;

fn resolve(options: &ServerOptions, option_file: &str) -> Result<Opts> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("my.cnf");
    fs::write(&file, option_file.replace("ITSELF", file.to_str().unwrap())).unwrap();
    let environment = |name: &str| (name == "MYSQL_PWD").then(|| "from the environment".to_owned());
    Settings::gather(options, Some(&file), environment)?.driver_options()
}

#[test]
fn the_url_wins_over_the_option_file_and_that_over_the_environment() {
    let password = |url, file| resolve(&ServerOptions::new(url), file).unwrap().pass().map(String::from).unwrap();
    assert_eq!(password("mysql://me:p%40ss/#?@@db", "[client]\npassword=filed"), "p@ss/#?@");
    assert_eq!(password("mysql://me@db", "[client]\npassword=filed"), "filed");
    assert_eq!(password("mysql://me@db", "[mysqld]\npassword=filed"), "from the environment");
}

#[test]
fn option_files_have_quotes_escapes_comments_and_includes() {
    let file = "# one\n[client]\nuser = a\\sb # two\n!include ITSELF\npassword=\"x#\\\"y\"\nloose_port=3307\ncompress";
    let options = resolve(&ServerOptions::new("mysql://[::1]"), file).unwrap();
    assert_eq!((options.user(), options.pass()), (Some("a b"), Some("x#\"y")));
    assert_eq!((options.ip_or_hostname(), options.tcp_port()), ("::1", 3307));
}

#[test]
fn a_filed_socket_serves_only_localhost_without_a_port() {
    let socket = |url| resolve(&ServerOptions::new(url), "[client]\nsocket=/s").unwrap().socket().map(String::from);
    assert_eq!(socket("mysql://").as_deref(), Some("/s"));
    assert_eq!(socket("mysql://me@localhost?socket=/t").as_deref(), Some("/t"));
    assert_eq!(socket("mysql://me@localhost:3307"), None);
    assert_eq!(socket("mysql://me@127.0.0.1"), None);
}

#[test]
fn an_authority_turns_verification_on() {
    let tls = |url| resolve(&ServerOptions::new(url), "").unwrap().ssl_opts().cloned();
    assert!(tls("mysql://db").unwrap().accept_invalid_certs());
    assert!(!tls("mysql://db?ssl-ca=Cargo.toml").unwrap().accept_invalid_certs());
    assert!(!tls("mysql://db?ssl-ca=Cargo.toml&ssl-mode=verify_identity").unwrap().skip_domain_validation());
    assert!(tls("mysql://db?ssl-mode=DISABLED").is_none());
}

#[test]
fn a_check_that_an_option_file_asks_for_is_made_or_refused() {
    let mut options = ServerOptions::new("mysql://db");
    let verified = resolve(&options, "[client]\npassword\nssl-verify-server-cert # MariaDB's").unwrap();
    assert!(verified.ssl_opts().is_some_and(|tls| !tls.accept_invalid_certs() && !tls.skip_domain_validation()));
    assert_eq!(verified.pass(), Some("from the environment"));
    assert!(
        resolve(&options, "[client]\nssl_verify_server_cert=OFF").unwrap().ssl_opts().unwrap().accept_invalid_certs()
    );
    assert!(resolve(&options, "[client]\nssl-capath=/certs").unwrap_err().to_string().contains("ssl-capath"));
    options.ssl_mode = Some(SslMode::Required);
    assert!(resolve(&options, "[client]\nssl-crl=/revoked").is_ok());
}

#[test]
fn the_option_ssl_requires_tls_and_weakens_no_check() {
    for (file, url, expected) in [
        ("ssl", "", Some(SslMode::Required)),
        ("ssl=off", "", Some(SslMode::Preferred)),
        ("ssl\n[mysql]\nskip-ssl", "", Some(SslMode::Preferred)),
        ("ssl\nskip-ssl=0", "", Some(SslMode::Required)),
        ("ssl-ca=ca.pem\nssl", "", Some(SslMode::VerifyCa)),
        ("ssl-mode=DISABLED", "?ssl=1", Some(SslMode::Required)),
        ("", "?ssl=verify_identity", None),
    ] {
        let (options, home) = (ServerOptions::new(format!("mysql://db{url}")), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&home, format!("[client]\n{file}")).unwrap();
        let settings = Settings::gather(&options, Some(home.path()), |_| None);
        assert_eq!(settings.ok().map(|settings| settings.ssl_mode()), expected, "{file} {url}");
    }
}

#[test]
fn no_password_shows_in_an_error_or_in_debug() {
    for url in ["me:secret@db", "mysql://me:secret", "mysql://me:secret@db:x", "mysql://me:secret@db/shop"] {
        let options = ServerOptions::new(url);
        let shown = format!("{options:?} {:?}", resolve(&options, "").err().unwrap());
        assert!(!shown.contains("secret"), "{shown}");
    }
    assert!(!format!("{:?}", ServerOptions::new("mysql://me:secret@db")).contains("secret"));
}

#[test]
fn an_option_file_is_read_as_an_editor_saved_it_and_not_without_a_group() {
    let options = ServerOptions::new("mysql://db");
    assert_eq!(resolve(&options, "\u{feff}[client]\r\nuser=me\r\n").unwrap().user(), Some("me"));
    assert!(resolve(&options, "ssl-mode=REQUIRED").unwrap_err().to_string().contains("before any group"));
}

#[test]
fn a_workers_authority_turns_verification_on() {
    let address = ServerOptions::new("mysql://db?ssl-mode=DISABLED").address().unwrap();
    let mode = |ssl_ca| {
        let own = ServerOptions { ssl_ca, no_defaults: true, ..ServerOptions::new("mysql://") };
        address.settings(&own).unwrap().ssl_mode()
    };
    assert_eq!([mode(None), mode(Some("ca.pem".into()))], [SslMode::Disabled, SslMode::VerifyCa]);
}
