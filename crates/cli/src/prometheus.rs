//! A Prometheus server over HTTP. `import` decides what to ask; this carries the questions and guards the secrets.

use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use import::{Query, Refusal, Server};
use itertools::Itertools;
use library::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use trace::Time;
use ureq::http::header::{AUTHORIZATION, CONTENT_TYPE, LOCATION};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Response, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use crate::arguments::MASK;
use crate::terminal::Progress;

const TOKEN: &str = "PROMETHEUS_TOKEN";
const TIMEOUT: &str = "PROMETHEUS_TIMEOUT";
const USUAL_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ENDPOINT: &str = "/api/v1/query_range";
const LONGEST_ERROR: u64 = 64 << 10;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Prometheus {
    agent: Agent,
    address: Address,
    headers: HeaderMap,
    /// The longest first, as one may be a part of another.
    secrets: Vec<String>,
    timeout: Duration,
    now: Time,
    progress: Option<Progress>,
}

struct Address {
    /// The scheme, the host and the port.
    site: String,
    prefix: String,
    /// As they were written, such as `token=abc`.
    parameters: Vec<String>,
    /// `user:password`, decoded.
    login: Option<String>,
    is_local: bool,
}

/// Since the Unix epoch.
pub fn now() -> Time {
    Time::from_secs(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64)
}

impl Prometheus {
    /// No error repeats the URL or a header.
    pub fn new(url: &str, given_headers: &[String]) -> Result<Self> {
        let address = Address::parse(url.trim()).ok_or_else(|| {
            Error::bad_input("--prometheus takes a URL, such as http://localhost:9090")
                .help("in a password, write @ as %40, / as %2F, ? as %3F and # as %23")
        })?;
        let token = std::env::var(TOKEN).ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        let mut headers = HeaderMap::new();
        for header in given_headers {
            let (name, value) = self::header(header).ok_or_else(|| {
                Error::bad_input(
                    "--header takes a name and a value in one pair of quotes, such as 'X-Scope-OrgID: shop'",
                )
            })?;
            headers.append(name, value);
        }
        let basic = address.login.as_ref().map(|login| format!("Basic {}", STANDARD.encode(login)));
        let bearer = token.as_ref().map(|token| format!("Bearer {}", token.trim_start_matches("Bearer ")));
        if let Some(value) = basic.or(bearer).filter(|_| !headers.contains_key(AUTHORIZATION)) {
            let value =
                value.parse().or(Err(Error::bad_input(format_args!("{TOKEN} has a character that no header can"))));
            headers.insert(AUTHORIZATION, value?);
        }
        let timeout = std::env::var(TIMEOUT).map_or(Ok(USUAL_TIMEOUT), |text| {
            let micros = scenario::parse_micros(&text).ok().filter(|&micros| micros > 0.0);
            let refusal = || Error::bad_input(format_args!("{TIMEOUT} takes a time, such as 5m"));
            micros.map(|micros| Duration::from_micros(micros as u64)).ok_or_else(refusal)
        })?;
        let secrets = secrets(&address, &headers);
        Ok(Self { agent: agent(&address, timeout)?, address, headers, secrets, timeout, now: now(), progress: None })
    }

    fn get(&self, url: &str) -> Result<Response<Body>, Refusal> {
        let request =
            self.headers.iter().fold(self.agent.get(url), |request, (name, value)| request.header(name, value));
        request.call().map_err(|error| {
            let text = self.redact(&error.to_string());
            match error {
                ureq::Error::Timeout(ureq::Timeout::Connect) => refusal("the connection timed out", "check the URL"),
                ureq::Error::Timeout(_) => refusal(
                    format!("it timed out after {}", Time(self.timeout.as_micros() as i64)),
                    &format!("shorten the range with --since, or wait longer with {TIMEOUT}=5m"),
                ),
                _ if text.contains("certificate") => {
                    refusal(text, "if your own authority signed it, name that one's PEM file in SSL_CERT_FILE")
                }
                _ => refusal(text, "check the URL's scheme, host and port"),
            }
        })
    }

    /// Why this is no answer, with the server's own reason if it is not a page for a browser.
    fn refusal(&self, mut response: Response<Body>) -> Refusal {
        let (status, mut body) = (response.status(), Vec::new());
        let sign_in = format!("if it needs a login, set {TOKEN}, put user:password@ in the URL, or give --header");
        if let Some(target) = location(&response) {
            let target = self.redact(target.split(['?', '#', ';']).next().unwrap_or_default());
            let target = target.rsplit('@').next().unwrap_or_default();
            return refusal(format!("it redirects to {target}, which is not followed"), &sign_in);
        }
        if !is_page(&response) {
            // The status says enough if the rest fails to come.
            let _ = response.body_mut().as_reader().take(LONGEST_ERROR).read_to_end(&mut body);
        }
        let reason = match serde_json::from_slice::<serde_json::Value>(&body) {
            Ok(json) => ["error", "message"].iter().find_map(|key| json.get(key)?.as_str()).unwrap_or("").to_owned(),
            Err(_) => String::from_utf8_lossy(&body).into_owned(),
        };
        let reason = if reason.trim().is_empty() { String::new() } else { format!(": {}", self.redact(&reason)) };
        let prefix = format!("give the URL to which {ENDPOINT} is added, with any prefix such as /prometheus");
        match status.as_u16() {
            200 => refusal("it sent a web page, such as a login form, and no JSON", &format!("{prefix}; {sign_in}")),
            401 | 403 | 407 => refusal(format!("{status}{reason}"), &sign_in),
            404 | 405 => refusal(format!("{status}{reason}"), &prefix),
            _ => Refusal { reason: format!("{status}{reason}"), help: None },
        }
    }
}

impl Server for Prometheus {
    fn name(&self) -> String {
        format!("{}{}", self.address.site, self.address.prefix)
    }

    fn now(&self) -> Time {
        self.now
    }

    fn query_range(&mut self, query: &Query) -> Result<Box<dyn Read + '_>, Refusal> {
        let Query { text, start, end, step, progress: (done, points) } = query;
        if *done == 0 {
            self.progress =
                Some(Progress::new(*points, &format!("points of {}", text.split('{').next().unwrap_or(""))));
        }
        self.progress.iter().for_each(|progress| progress.set(*done, *points));
        let own = format!("query={}&start={start}&end={end}&step={step}", utf8_percent_encode(text, RESERVED));
        let parameters = [&own].into_iter().chain(&self.address.parameters).join("&");
        let mut response = self.get(&format!("{}{ENDPOINT}?{parameters}", self.name()))?;
        // Only the same endpoint on the same site is followed, so that no secret goes elsewhere.
        let moved = location(&response).and_then(|target| {
            let path = target.strip_prefix(&self.address.site).unwrap_or(target).split('?').next()?;
            Some(path.strip_suffix(ENDPOINT).filter(|_| path.starts_with('/') && !path.starts_with("//"))?.to_owned())
        });
        if let Some(prefix) = moved {
            response = self.get(&format!("{}{prefix}{ENDPOINT}?{parameters}", self.address.site))?;
        }
        if !response.status().is_success() || is_page(&response) {
            return Err(self.refusal(response));
        }
        Ok(Box::new(response.into_body().into_reader()))
    }

    fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "\0")).replace('\0', MASK)
    }
}

impl Address {
    fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (login, host) = authority.rsplit_once('@').map_or((None, authority), |(login, host)| (Some(login), host));
        let scheme = ["http", "https"].into_iter().find(|known| known.eq_ignore_ascii_case(scheme))?;
        // A password with a `/` or `?` in it would pass for the host and the path, and be printed.
        if rest.contains('@') {
            return None;
        }
        let rest = rest.split('#').next()?;
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let pasted = [ENDPOINT, "/api/v1/query", "/api/v1", "/graph", "/query"];
        let path = path.trim_end_matches('/');
        let prefix = pasted.into_iter().find_map(|end| path.strip_suffix(end)).unwrap_or(path);
        let is_of_a_query = |parameter: &str| {
            let name = parameter.split('=').next().unwrap_or_default();
            let is_of_the_graph =
                name.starts_with('g') && name[1..].split_once('.').is_some_and(|it| it.0.parse::<u32>().is_ok());
            is_of_the_graph || ["", "query", "start", "end", "step", "time"].contains(&name)
        };
        let site = format!("{scheme}://{host}");
        let uri: Uri = format!("{site}{prefix}/?{query}").parse().ok()?;
        let name = uri.host().filter(|name| !name.is_empty() && (*name == host || uri.port_u16().is_some()))?;
        let login = login.map(|login| if login.contains(':') { decoded(login) } else { decoded(login) + ":" });
        Some(Self {
            is_local: ["localhost", "[::1]"].contains(&name)
                || name.parse().is_ok_and(|it: std::net::Ipv4Addr| it.is_loopback()),
            site,
            prefix: prefix.to_owned(),
            parameters: query.split('&').filter(|parameter| !is_of_a_query(parameter)).map(str::to_owned).collect(),
            login,
        })
    }
}

fn agent(address: &Address, timeout: Duration) -> Result<Agent> {
    let mut config = Agent::config_builder()
        .user_agent(concat!("rebalance-sim/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(timeout));
    if address.is_local {
        config = config.proxy(None);
    }
    // The system's roots, or those of SSL_CERT_FILE and SSL_CERT_DIR.
    let roots = rustls_native_certs::load_native_certs();
    if roots.certs.is_empty() && address.site.starts_with("https") {
        let why = roots.errors.first().map_or(String::new(), |error| format!(": {error}"));
        return Err(Error::bad_input(format_args!("no certificate authority is known{why}"))
            .help("name a PEM file of them in SSL_CERT_FILE"));
    }
    let roots = Vec::from_iter(roots.certs.iter().map(|root| Certificate::from_der(root).to_owned()));
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but the provider that has it is slow to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls =
        TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots)).unversioned_rustls_crypto_provider(provider);
    Ok(config.tls_config(tls.build()).build().into())
}

fn header(text: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':').filter(|(_, value)| !value.trim().is_empty())?;
    Some((name.trim().parse().ok()?, value.trim().parse().ok()?))
}

/// Each secret and its parts, in the forms in which a server may repeat them.
fn secrets(address: &Address, headers: &HeaderMap) -> Vec<String> {
    let values = headers.values().map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let login = address.login.iter().flat_map(|login| login.split_once(':'));
    // A user's name with no password is a token.
    let login = login.map(|(user, password)| if password.is_empty() { user } else { password }.to_owned());
    let parameters = address.parameters.iter().map(|it| it.split_once('=').map_or(&**it, |it| it.1).to_owned());
    let with_parts = |whole: String| {
        let is_telling = |part: &&str| part.len() >= 4 && !["Bearer", "Basic"].contains(part);
        Vec::from_iter(whole.split([' ', ';', ',', '=', '"']).filter(is_telling).chain([&*whole]).map(str::to_owned))
    };
    let forms = |secret: String| {
        let escaped = serde_json::Value::from(&*secret).to_string().trim_matches('"').to_owned();
        [decoded(&secret), utf8_percent_encode(&secret, RESERVED).to_string(), escaped, secret]
    };
    let all = values.chain(login).chain(parameters).flat_map(with_parts).flat_map(forms);
    all.filter(|secret| !secret.is_empty()).sorted_by_key(|secret| std::cmp::Reverse(secret.len())).collect()
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn location(response: &Response<Body>) -> Option<&str> {
    response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?.to_str().ok()
}

fn is_page(response: &Response<Body>) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
}

fn refusal(reason: impl Into<String>, help: &str) -> Refusal {
    Refusal { reason: reason.into(), help: Some(help.to_owned()) }
}
