# shellcheck shell=bash disable=SC2154
# Sourced by real-parts: Postgres, Redis and S3, each with and without TLS, and nginx.

start_cluster_parts() {
    need openssl openssl
    need curl curl
    need redis-server redis-server
    PATH=$PATH:/usr/sbin
    need nginx nginx
    need pgbouncer pgbouncer
    compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || apt_install postgresql
    postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
    # Postgres refuses to run as root.
    as_postgres=(env --chdir /)
    ((EUID != 0)) || as_postgres+=(runuser -u postgres --)
    # For the tests that start a Postgres or a PgBouncer of their own.
    export TEST_POSTGRES_BIN=$postgres_bin TEST_AS_POSTGRES="${as_postgres[*]}"
    make_certificates
    start_postgres shared TEST_POSTGRES -c fsync=off
    # The fault run restarts this one, which the other tests could not bear.
    start_postgres spare TEST_SPARE_POSTGRES
    export TEST_SPARE_POSTGRES_RESTART="${as_postgres[*]} $postgres_bin/pg_ctl restart -m immediate -s -D $scratch/spare/data -l $scratch/spare/log"
    start_redis
    start_s3
}

# $TEST_CERTS gets ca.crt, which signed the parts' certificate, and other-ca.crt, which did not.
make_certificates() {
    export TEST_CERTS=$scratch/certs
    mkdir "$TEST_CERTS"
    local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2) ca
    (
        cd "$TEST_CERTS" || exit
        for ca in ca other-ca; do "${new[@]}" -subj "/CN=$ca" -keyout $ca.key -out $ca.crt; done
        "${new[@]}" -subj /CN=parts -keyout private.key -out public.crt -CA ca.crt -CAkey ca.key \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
    ) 2>"$scratch/openssl.log"
}

pg_control() {
    "${as_postgres[@]}" "$postgres_bin/pg_ctl" -s -D "$scratch/$1/data" -l "$scratch/$1/log" "${@:2}"
}

# start_postgres NAME VARIABLE OPTION...
start_postgres() {
    local folder=$scratch/$1 port
    port=$(free_port)
    mkdir "$folder"
    install -m 600 "$TEST_CERTS"/{public.crt,private.key} "$folder"
    ((EUID != 0)) || chown -R postgres "$folder"
    "${as_postgres[@]}" "$postgres_bin/initdb" -D "$folder/data" -U postgres -A trust -E UTF8 \
        --locale C --no-sync >"$scratch/initdb.log"
    databases+=("$1")
    pg_control "$1" start -o "-h 127.0.0.1 -p $port -k $folder -c max_connections=400 -c ssl=on \
-c ssl_cert_file=$folder/public.crt -c ssl_key_file=$folder/private.key ${*:3}"
    export "$2=postgres://postgres@127.0.0.1:$port"
}

start_redis() {
    local port tls_port
    port=$(free_port) tls_port=$(free_port)
    background redis redis-server --bind 127.0.0.1 --port "$port" --save '' --dir "$scratch" \
        --tls-port "$tls_port" --tls-auth-clients no \
        --tls-cert-file "$TEST_CERTS/public.crt" --tls-key-file "$TEST_CERTS/private.key"
    wait_for_port "$port"
    export TEST_REDIS=redis://127.0.0.1:$port TEST_REDIS_TLS=rediss://127.0.0.1:$tls_port
}

start_s3() {
    # Debian has no MinIO; conda-forge has.
    [[ -x $target/minio/bin/minio ]] ||
        micromamba create --quiet --yes --prefix "$target/minio" --channel conda-forge minio-server
    export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=testsecret AWS_REGION=us-east-1
    export AWS_ALLOW_HTTP=true TEST_BLOBS=s3://turnwire
    start_minio http AWS_ENDPOINT "$scratch/no-certs"
    start_minio https TEST_S3_TLS "$TEST_CERTS"
}

# start_minio SCHEME VARIABLE CERTIFICATES
start_minio() {
    local port
    port=$(free_port)
    background "minio-$1" env MINIO_UPDATE=off MINIO_BROWSER=off MINIO_ROOT_USER="$AWS_ACCESS_KEY_ID" \
        MINIO_ROOT_PASSWORD="$AWS_SECRET_ACCESS_KEY" "$target/minio/bin/minio" server "$scratch/minio-$1" \
        --address "127.0.0.1:$port" --certs-dir "$3"
    wait_for_port "$port"
    curl --silent --show-error --fail --noproxy '*' --retry 10 --retry-delay 1 --cacert "$TEST_CERTS/ca.crt" \
        --aws-sigv4 "aws:amz:$AWS_REGION:s3" --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
        --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --request PUT "$1://127.0.0.1:$port/turnwire"
    export "$2=$1://127.0.0.1:$port"
}
