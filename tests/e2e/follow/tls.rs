//! Reading a server that admits only encrypted connections.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use rowback_tests::{Archive, Flavor, Install, Run, Server, Settings, leave_out};
use tempfile::TempDir;

use super::{SMALL, assert_equal, least_user};

/// Writes `NAME.pem` and `NAME.key`: an authority's, or with an issuer those of a host at 127.0.0.1.
fn certify(folder: &Path, name: &str, issuer: Option<&str>) -> Result<()> {
    let mut request =
        format!("req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -out {name}.pem -keyout {name}.key");
    if let Some(issuer) = issuer {
        request += &format!(" -CA {issuer}.pem -CAkey {issuer}.key");
        request += " -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    }
    Command::new("openssl").current_dir(folder).args(request.split(' ')).succeed().map(drop)
}

#[test]
fn follow_snapshot_and_verify_use_tls_and_trust_only_the_authority_given() -> Result<()> {
    let Some(install) = Install::selected()?.iter().find(|install| install.flavor != Flavor::Mysql57) else {
        leave_out("TLS", "MySQL 5.7 offers none with these certificates");
        return Ok(());
    };
    let folder = TempDir::new()?;
    for (name, issuer) in [("ours", None), ("foreign", None), ("host", Some("ours"))] {
        certify(folder.path(), name, issuer)?;
    }
    let [ours, foreign, certificate, key] =
        [("ca", "ours.pem"), ("ca", "foreign.pem"), ("cert", "host.pem"), ("key", "host.key")]
            .map(|(flag, file)| format!("--ssl-{flag}={}", folder.path().join(file).display()));
    let settings = Settings { options: vec![ours.clone(), certificate.clone(), key.clone()], ..Settings::default() };
    let (server, archive) = (Server::start_with(install, &settings)?, Archive::new()?);
    let url = least_user(&server)?;
    server.run(format!("ALTER USER reader@localhost REQUIRE SSL; {SMALL}; FLUSH BINARY LOGS"))?;
    let run = |command: &str, flags: &[&str]| {
        let once = (command == "follow").then_some("--once");
        archive.command(command)?.args(["--source", &url]).args(once).args(flags).outcome()
    };
    let follows_with = |flags: &[&str]| {
        server.run("UPDATE d.t SET v = v + 1")?;
        run("follow", flags)?.success()?;
        assert_equal(&archive, &server)
    };
    for command in ["snapshot", "follow", "verify"] {
        run(command, &["--ssl-mode=DISABLED"])?.ends(1, &["denied"])?;
        run(command, &["--ssl-mode=VERIFY_CA", &foreign])?.ends(1, &["certificate"])?;
        run(command, &["--ssl-mode=VERIFY_CA", &ours])?.success()?;
        assert_equal(&archive, &server)?;
    }
    run("follow", &["--ssl-mode=VERIFY_IDENTITY"])?.ends(1, &["certificate"])?;
    follows_with(&[])?;

    server.run("ALTER USER reader@localhost REQUIRE X509")?;
    run("follow", &["--ssl-mode=REQUIRED"])?.ends(1, &["denied"])?;
    follows_with(&["--ssl-mode=VERIFY_IDENTITY", &ours, &certificate, &key])
}
