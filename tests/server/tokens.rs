//! Who gets in, for how long, and who HTTP tools are told they are.

use std::sync::{Arc, Mutex};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair};
use axum::http::StatusCode;

use crate::support::*;

/// A signing key, and its entry in a key set.
struct Key {
    jwk: Value,
    sign: Box<Sign>,
}

type Sign = dyn Fn(&[u8]) -> Vec<u8>;

impl Key {
    fn rs256(kid: &str) -> Self {
        let pair = RsaKeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
        let modulus = base64url(
            pair.public_key()
                .modulus()
                .big_endian_without_leading_zero(),
        );
        Self {
            jwk: json!({"kid": kid, "kty": "RSA", "alg": "RS256", "use": "sig", "n": modulus, "e": "AQAB"}),
            sign: Box::new(move |message| {
                let (padding, mut signed) = (&signature::RSA_PKCS1_SHA256, vec![0; 256]);
                pair.sign(padding, &SystemRandom::new(), message, &mut signed)
                    .unwrap();
                signed
            }),
        }
    }

    fn es256(kid: &str) -> Self {
        let pair = EcdsaKeyPair::generate(&signature::ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
        Self {
            jwk: json!({"kid": kid, "kty": "EC", "alg": "ES256", "crv": "P-256", "ext": true,
                "key_ops": ["verify"], "x": base64url(x), "y": base64url(y)}),
            sign: Box::new(move |m| pair.sign(&SystemRandom::new(), m).unwrap().as_ref().into()),
        }
    }

    fn eddsa(kid: &str) -> Self {
        let pair = Ed25519KeyPair::generate().unwrap();
        Self {
            jwk: json!({"kid": kid, "kty": "OKP", "alg": "EdDSA", "crv": "Ed25519", "x": base64url(pair.public_key())}),
            sign: Box::new(move |message| pair.sign(message).as_ref().into()),
        }
    }

    fn token(&self, claims: Value) -> String {
        let header = json!({"alg": self.jwk["alg"], "kid": self.jwk["kid"], "typ": "JWT"});
        jwt(header, claims, &self.sign)
    }
}

/// Serves a key set, or fails while it has none.
struct Issuer {
    host: Host,
    keys: Arc<Mutex<Value>>,
}

impl Issuer {
    async fn start(keys: Value) -> Self {
        let keys = Arc::new(Mutex::new(keys));
        let served = keys.clone();
        let host = Host::start(move |_| {
            std::future::ready(match &*served.lock().unwrap() {
                Value::Null => Err(StatusCode::BAD_GATEWAY),
                keys => Ok(axum::Json(json!({"keys": keys}))),
            })
        });
        Self {
            host: host.await,
            keys,
        }
    }

    fn publish(&self, keys: Value) {
        *self.keys.lock().unwrap() = keys;
    }

    fn trusted_by(&self, setup: Setup) -> Setup {
        let setup = setup.env("TURNWIRE_JWT_AUDIENCE", "chat");
        setup.env("TURNWIRE_JWKS_URL", &self.host.url)
    }
}

fn alice() -> Value {
    json!({"sub": "alice", "aud": "chat"})
}

async fn assert_refused(server: &TestServer, token: &str, reason: &str) {
    assert_eq!(server.connect_as(token).await.err(), Some(401), "{reason}");
    let response = server
        .upload_as(token, &json!({"sessionId": "any"}), "")
        .await;
    assert_eq!(response.status(), 401);
    assert_eq!(response.headers()["www-authenticate"], "Bearer");
    let body = response.text().await.unwrap();
    assert!(body.contains(reason), "{reason}: {body}");
}

/// A server whose model answers every message with one call of the returned tool.
async fn with_tool() -> (Setup, Host) {
    let tool = Host::start(async |_| "fine").await;
    let model = model(
        |request| match messages(request).last().unwrap()["role"] == "tool" {
            true => says("Done."),
            false => calls("whoami", json!({"user": {"id": "root"}})),
        },
    );
    (
        Setup::with_model(model.await).toml(tool.tool("whoami", true)),
        tool,
    )
}

#[tokio::test]
async fn a_missing_or_bad_token_gets_401_with_its_cause() {
    let flags = "--jwt-issuer us --jwt-audience chat";
    let server = Setup::demo().with_jwt_secret().flags(flags).start().await;
    let good = json!({"sub": "alice", "iss": "us", "aud": "chat"});
    let with = |claim: &str, value: Value| {
        let mut claims = good.clone();
        claims[claim] = value;
        hs256(claims)
    };
    server.client_as(&hs256(good.clone())).await;
    server
        .client_as(&with("aud", json!(["other", "chat"])))
        .await;
    server.client_as(&with("nbf", json!(in_seconds(5.0)))).await;
    server.client_as(&with("exp", json!(1e18))).await;
    let forged = |alg| {
        jwt(json!({"alg": alg}), good.clone(), |m| {
            hmac_sha256("guess", m)
        })
    };
    for (token, reason) in [
        (String::new(), "A token is needed"),
        ("garbage".into(), "not a JWT"),
        (
            jwt(json!({"alg": "none"}), good.clone(), |_| Vec::new()),
            "not a JWT",
        ),
        (
            jwt(json!({"alg": "HS256"}), good.clone(), |_| Vec::new()),
            "signature is wrong",
        ),
        (forged("HS256"), "signature is wrong"),
        (forged("RS256"), "no key for its algorithm"),
        (with("exp", json!(in_seconds(-1.0))), "has expired"),
        (with("exp", Value::Null), "`exp`"),
        (with("nbf", json!(in_seconds(600.0))), "not valid yet"),
        (with("sub", Value::Null), "`sub`"),
        (with("sub", json!(" ")), "`sub` is blank"),
        (with("iss", json!("them")), "--jwt-issuer"),
        (with("iss", Value::Null), "no `iss`"),
        (with("aud", json!(["other"])), "--jwt-audience"),
        (with("aud", Value::Null), "no `aud`"),
        (with("is_anonymous", json!(true)), "not signed in"),
        (with("sts", json!("pending")), "not signed in"),
        (
            with("firebase", json!({"sign_in_provider": "anonymous"})),
            "not signed in",
        ),
    ] {
        assert_refused(&server, &token, reason).await;
    }
    assert!(
        server
            .setup
            .log()
            .contains("its `aud` is not --jwt-audience")
    );
}

#[tokio::test]
async fn a_key_set_is_cached_and_its_keys_serve_only_their_own_algorithm() {
    let keys = [Key::rs256("rsa"), Key::es256("ec"), Key::eddsa("ed")];
    let [rsa, ec, ed] = &keys;
    let shared = json!({"kid": "oct", "kty": "oct", "k": base64url(JWT_SECRET)});
    let issuer = Issuer::start(json!([{"kty": "new"}, shared, rsa.jwk, ec.jwk, ed.jwk])).await;
    let server = issuer.trusted_by(Setup::demo()).start().await;
    for key in &keys {
        server.client_as(&key.token(alice())).await;
    }
    let as_secret = |kid, secret: &str| {
        jwt(json!({"alg": "HS256", "kid": kid}), alice(), |m| {
            hmac_sha256(secret, m)
        })
    };
    let stranger = Key::es256("ec");
    let own_key = json!({"alg": "ES256", "kid": "ec", "jwk": stranger.jwk});
    for (token, reason) in [
        (
            as_secret("rsa", rsa.jwk["n"].as_str().unwrap()),
            "no key for its algorithm",
        ),
        (as_secret("oct", JWT_SECRET), "no key for its algorithm"),
        (
            jwt(json!({"alg": "ES256", "kid": "rsa"}), alice(), &ec.sign),
            "does not fit",
        ),
        (
            jwt(json!({"alg": "EdDSA", "kid": "oct"}), alice(), &ed.sign),
            "does not fit",
        ),
        (
            jwt(json!({"alg": "none", "kid": "rsa"}), alice(), |_| {
                Vec::new()
            }),
            "not a JWT",
        ),
        (jwt(own_key, alice(), &stranger.sign), "signature is wrong"),
    ] {
        assert_refused(&server, &token, reason).await;
    }
    assert_eq!(issuer.host.received().len(), 1);
}

#[tokio::test]
async fn a_token_for_another_app_never_gets_in() {
    let key = Key::eddsa("ed");
    let issuer = Issuer::start(json!([key.jwk])).await;
    let unchecked = issuer
        .trusted_by(Setup::demo())
        .env("TURNWIRE_JWT_AUDIENCE", "");
    assert_holds(
        unchecked.clone().refusal().await,
        "needs --jwt-audience or --jwt-issuer",
    );
    let by_issuer = unchecked
        .with_jwt_secret()
        .flags("--jwt-issuer us")
        .start()
        .await;
    let by_audience = issuer.trusted_by(Setup::demo()).start().await;
    let claims = |mut app: Value| {
        (app["sub"], app["iss"]) = (json!("alice"), json!("us"));
        app
    };
    for (app, claim) in [
        (json!({"aud": "other", "azp": "chat"}), "`aud`"),
        (json!({"aud": ["other"]}), "`aud`"),
        (json!({"aud": 7}), "`aud`"),
        (
            json!({"token_use": "access", "client_id": "other"}),
            "`client_id`",
        ),
        (
            json!({"token_use": "access", "client_id": "chat", "aud": "other"}),
            "`aud`",
        ),
        (json!({"azp": "other"}), "`azp`"),
    ] {
        assert_refused(&by_audience, &key.token(claims(app.clone())), claim).await;
        assert_refused(&by_issuer, &key.token(claims(app.clone())), claim).await;
        assert_refused(&by_issuer, &hs256(claims(app)), "--jwt-audience is not set").await;
    }
    let oauth = claims(json!({"client_id": "other"}));
    assert_refused(&by_issuer, &key.token(oauth.clone()), "`client_id`").await;
    by_issuer.client_as(&hs256(oauth)).await;
    let clerk = claims(json!({"azp": "https://app.example"}));
    by_issuer.client_as(&key.token(clerk)).await;
}

#[tokio::test]
async fn a_url_that_gives_no_keys_stops_the_start() {
    let missing = Host::start(async |_| StatusCode::NOT_FOUND).await;
    let discovery = Host::start(async |_| axum::Json(json!({"jwks_uri": "/keys"}))).await;
    let empty = Issuer::start(json!([])).await.host;
    for (host, problem) in [
        (missing, "--jwks-url: it answers 404"),
        (discovery, "`jwks_uri`"),
        (empty, "no signing key"),
    ] {
        let setup = Setup::demo().flags(&format!("--jwt-issuer us --jwks-url {}", host.url));
        assert_holds(setup.refusal().await, problem);
    }
}

#[tokio::test]
async fn keys_are_followed_through_rotation_and_outage() {
    let (old, new) = (Key::eddsa("old"), Key::eddsa("new"));
    let issuer = Issuer::start(Value::Null).await;
    let server = issuer.trusted_by(Setup::demo()).start().await;
    let admits = async |key: &Key| server.connect_as(&key.token(alice())).await.is_ok();
    let ready = async || crate::cluster::is_ready(&server).await;
    assert_eq!(
        server.connect_as(&old.token(alice())).await.err(),
        Some(503)
    );
    assert!(!ready().await);
    assert!(server.setup.log().contains("could not fetch --jwks-url"));

    issuer.publish(json!([old.jwk]));
    eventually("/ready", ready).await;
    assert!(admits(&old).await);
    issuer.publish(json!([new.jwk]));
    assert!(admits(&new).await);

    issuer.publish(Value::Null);
    let crowd = futures_util::future::join_all((0..20).map(|_| admits(&old))).await;
    assert_eq!(crowd, [false; 20]);
    assert!(
        issuer.host.received().len() < 10,
        "a crowd shares its fetches"
    );
    assert!(admits(&new).await);
}

#[tokio::test]
async fn ordinary_tokens_of_the_usual_issuers_name_their_user() {
    let (rsa, ec) = (Key::rs256("rsa"), Key::es256("ec"));
    let mut encrypting = rsa.jwk.clone();
    (encrypting["use"], encrypting["alg"], encrypting["n"]) =
        (json!("enc"), json!("RSA-OAEP"), json!("AQAB"));
    let issuer = Issuer::start(json!([encrypting, rsa.jwk, ec.jwk])).await;
    let (setup, tool) = with_tool().await;
    let setup = issuer.trusted_by(setup).with_jwt_secret();
    let server = setup.clone().start().await;

    let auth0 = json!({"iss": "https://t.example/", "sub": "auth0|1", "azp": "app", "org_id": "org_a",
        "aud": ["chat", "https://t.example/userinfo"], "scope": "openid"});
    let clerk = json!({"iss": "https://clerk.example", "sub": "user_2", "azp": "https://app.example",
        "v": 2, "sid": "sess_2", "sts": "active", "fva": [7, -1], "nbf": in_seconds(-5.0) as u64,
        "o": {"id": "org_b", "slg": "b", "rol": "admin"}});
    let supabase = json!({"iss": "https://p.example/auth/v1", "sub": "3", "aud": "chat",
        "role": "authenticated", "aal": "aal1", "email": "", "phone": "15550100", "is_anonymous": false,
        "user_metadata": {"org": "set by the user", "name": "set by the user"}});
    let keycloak = |verified| {
        json!({"iss": "https://sso.example/realms/r", "sub": "4", "aud": ["chat", "account"],
        "typ": "Bearer", "azp": "app", "realm_access": {"roles": ["user"]}, "name": "Test User",
        "preferred_username": "test", "email": "test@example.com", "email_verified": verified})
    };
    let access_header = json!({"alg": "RS256", "kid": "rsa", "typ": "at+jwt"});
    let clerk_header =
        json!({"alg": "RS256", "kid": "rsa", "typ": "JWT", "cat": "cl_1", "oiat": 1});
    for (token, user) in [
        (
            rsa.token(auth0.clone()),
            json!({"id": "auth0|1", "org": "org_a"}),
        ),
        (
            jwt(access_header, auth0, &rsa.sign),
            json!({"id": "auth0|1", "org": "org_a"}),
        ),
        (
            rsa.token(json!({"sub": "6", "token_use": "access", "client_id": "chat"})),
            json!({"id": "6"}),
        ),
        (
            rsa.token(
                json!({"sub": "7", "aud": "chat", "firebase": {"sign_in_provider": "password"}}),
            ),
            json!({"id": "7"}),
        ),
        (ec.token(supabase.clone()), json!({"id": "3"})),
        (hs256(supabase), json!({"id": "3"})),
        (
            rsa.token(keycloak(false)),
            json!({"id": "4", "name": "Test User"}),
        ),
        (
            rsa.token(keycloak(true)),
            json!({"id": "4", "name": "Test User", "email": "test@example.com"}),
        ),
        (
            hs256(json!({"sub": "5", "aud": "chat", "org": "", "org_id": 7})),
            json!({"id": "5", "org": "7"}),
        ),
    ] {
        server.client_as(&token).await.ask("who?").await.result();
        assert_eq!(tool.received().last().unwrap().json["user"], user);
    }
    let setup = setup.env("TURNWIRE_JWT_AUDIENCE", "");
    let server = setup
        .flags("--jwt-issuer https://clerk.example --data-dir clerk")
        .start()
        .await;
    let token = jwt(clerk_header, clerk, &rsa.sign);
    server.client_as(&token).await.ask("who?").await.result();
    let user = json!({"id": "user_2", "org": "org_b"});
    assert_eq!(tool.received().last().unwrap().json["user"], user);
}

#[tokio::test]
async fn a_tool_gets_the_verified_user_under_a_signature() {
    let (setup, tool) = with_tool().await;
    let setup = setup.with_jwt_secret().env("TURNWIRE_TOOL_SECRET", "ours");
    let server = setup.start().await;
    let mut client = server.connect_as(&token_of("alice")).await.unwrap();
    let claimed = json!({"message": "who?", "user": {"id": "root"}, "userName": "root",
        "userEmail": "root@example.com", "authContext": {"userId": "root"}});
    client.create_session(claimed.clone()).await;
    client.turn(claimed).await.result();

    let call = tool.request(0).await;
    assert_eq!(call.json["user"], json!({"id": "alice"}));
    assert!(!call.headers.contains_key("authorization"));
    assert_signed(&call, "ours");
}

#[tokio::test]
async fn a_tool_that_could_not_recognize_us_is_not_left_so_in_silence() {
    let remote = "[tools.refund]\ndescription = 'Refund.'\nurl = 'https://tools.invalid/refund'\n";
    let setup = || Setup::demo().with_jwt_secret().toml(remote);
    assert!(
        setup()
            .refusal()
            .await
            .contains("TURNWIRE_TOOL_SECRET: tools.refund")
    );
    setup().env("TURNWIRE_TOOL_SECRET", "ours").start().await;
    setup()
        .toml(format!("{remote}headers = {{ X-Key = 'ours' }}"))
        .start()
        .await;
    let on_loopback = with_tool().await.0.with_jwt_secret().start().await;
    assert!(
        on_loopback
            .setup
            .log()
            .contains("TURNWIRE_TOOL_SECRET: tools.whoami")
    );
}

#[tokio::test]
async fn a_minted_token_travels_three_ways_and_is_never_logged() {
    let setup = Setup::demo().with_jwt_secret().env("RUST_LOG", "trace");
    let setup = setup
        .env("TURNWIRE_JWT_ISSUER", "us")
        .env("TURNWIRE_JWT_AUDIENCE", "chat");
    let minting = setup.clone().flags("token --sub alice --org acme");
    let token = String::from_utf8(minting.command().output().await.unwrap().stdout).unwrap();
    let token = token.trim();
    let server = setup.start().await;
    let same_user = hs256(json!({"sub": "alice", "org": "acme", "iss": "us", "aud": "chat"}));
    let session = server.client_as(&same_user).await.session;

    let offer = "sec-websocket-protocol";
    for (query, (name, value)) in [
        (format!("?token={token}"), ("accept", "*/*".into())),
        (
            format!("?token={token}"),
            ("authorization", "Basic cHJveHk6".into()),
        ),
        (String::new(), ("authorization", format!("Bearer {token}"))),
        (String::new(), (offer, format!("turnwire.token.{token}"))),
        (
            String::new(),
            (offer, format!("turnwire.v1, turnwire.token.{token}")),
        ),
    ] {
        let url = server.ws_url() + &query;
        let mut client = Client::connect(&url, &[(name, &value)]).await.unwrap();
        client.session = session.clone();
        client.ask("hello").await.result();
        client
            .request("renew_token", json!({"token": format!("{token}x")}))
            .await;
    }
    assert_eq!(
        server.upload_as(token, &session, "bytes").await.status(),
        201
    );
    assert_refused(&server, &format!("{token}x"), "refused").await;
    let log = server.setup.log();
    assert!(log.contains("turn ended"));
    for secret in token.split('.').chain([JWT_SECRET]) {
        assert!(!log.contains(secret), "{secret}");
    }
    assert!(
        Setup::demo()
            .flags("token")
            .refusal()
            .await
            .contains("TURNWIRE_JWT_SECRET")
    );
}

/// Runs `attempt` with tokens that last ever longer, until the machine is quick enough for one.
async fn with_brief_token<T>(attempt: impl AsyncFn(&str) -> Option<T>) -> T {
    for seconds in [0.5, 2.0, 8.0, 32.0] {
        let token = hs256(json!({"sub": "alice", "exp": in_seconds(seconds)}));
        if let Some(outcome) = attempt(&token).await {
            return outcome;
        }
    }
    panic!("no brief token was accepted");
}

#[tokio::test]
async fn expiry_closes_the_socket_with_4401_and_the_turn_goes_on() {
    let (step, feed) = held();
    let setup = Setup::scripted([step]).await.with_jwt_secret();
    let server = setup.flags("--allow-anonymous").start().await;
    let mut lasting = server.client_as(&token_of("alice")).await;
    let send =
        json!({"message": "go", "sessionId": lasting.session["sessionId"], "idempotencyKey": "k"});
    let (mut brief, token) = with_brief_token(async |token| {
        let mut brief = server.connect_as(token).await.ok()?;
        brief.send("send_message", send.clone()).await;
        assert_eq!(brief.try_next().await.ok()?["status"], 202);
        Some((brief, token.to_owned()))
    })
    .await;
    assert_eq!(
        brief.try_next().await,
        Err((4401, "the token has expired".into()))
    );
    assert_eq!(server.connect_as(&token).await.err(), Some(401));

    lasting.request("subscribe", json!({})).await;
    feed.say("Still here.");
    feed.finish();
    assert_eq!(lasting.rest_of_turn().await.text(), "Still here.");
}

#[tokio::test]
async fn a_token_is_renewed_in_place_but_only_by_the_same_user() {
    let server = Setup::demo().with_jwt_secret().start().await;
    let renewal = hs256(json!({"sub": "alice", "exp": 4_000_000_000u64}));
    let (mut renewed, mut witness) = with_brief_token(async |token| {
        let mut renewed = server.connect_as(token).await.ok()?;
        let witness = server.connect_as(token).await.ok()?;
        renewed.send("renew_token", json!({"token": renewal})).await;
        let reply = renewed.try_next().await.ok()?;
        assert_eq!(reply["data"], json!({"expiresAt": 4_000_000_000_000u64}));
        Some((renewed, witness))
    })
    .await;
    assert_eq!(witness.try_next().await.unwrap_err().0, 4401);
    let session = renewed.create_session(json!({})).await;
    for token in [
        token_of("bob"),
        hs256(json!({"sub": "alice", "org": "other"})),
        hs256(json!({"sub": "alice", "exp": 1})),
        String::new(),
    ] {
        let reply = renewed
            .request("renew_token", json!({"token": token}))
            .await;
        assert_eq!(reply["error"]["code"], "UNAUTHENTICATED");
    }
    let reply = renewed.request("get_session", json!({})).await;
    assert_eq!(reply["data"]["sessionId"], session["sessionId"]);
}
