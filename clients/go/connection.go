package crewline

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
)

// Config says where the orchestrator is and how to get in.
type Config struct {
	Address string // host:port
	Token   string

	// Paths of PEM files. The link is TLS if one is set, and always beyond loopback.
	CA, Cert, Key string

	Patience time.Duration // how long to keep trying while the orchestrator is away; 20 s if zero
	Timeout  time.Duration // the deadline of each call but Watch; 300 s if zero
}

// ConfigFromEnv reads CREWLINE_ADDRESS, CREWLINE_TOKEN and CREWLINE_TLS_CA, _CERT and _KEY.
func ConfigFromEnv() Config {
	return Config{
		Address: os.Getenv("CREWLINE_ADDRESS"),
		Token:   os.Getenv("CREWLINE_TOKEN"),
		CA:      os.Getenv("CREWLINE_TLS_CA"),
		Cert:    os.Getenv("CREWLINE_TLS_CERT"),
		Key:     os.Getenv("CREWLINE_TLS_KEY"),
	}
}

var (
	addressPattern = regexp.MustCompile(`^(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):\d{1,5}$`)
	tokenPattern   = regexp.MustCompile(`^[!-~]+$`)
)

func dial(config Config) (*grpc.ClientConn, error) {
	parts := addressPattern.FindStringSubmatch(config.Address)
	if parts == nil {
		return nil, fmt.Errorf("%q is not an address; set CREWLINE_ADDRESS to host:port", config.Address)
	}
	token := strings.TrimSpace(config.Token)
	if !tokenPattern.MatchString(token) {
		return nil, errors.New("the token is missing or malformed; set CREWLINE_TOKEN to what `crewline token` prints")
	}
	options := []grpc.DialOption{
		grpc.WithPerRPCCredentials(bearer(token)),
		// A run carries the results of all its steps, each of up to 16 MiB.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 20 * time.Second, Timeout: 20 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: retryPause, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 20 * time.Second,
		}),
	}
	host := parts[1] + parts[2]
	loopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	if loopback {
		options = append(options, grpc.WithNoProxy())
	}
	if loopback && config.CA == "" && config.Cert == "" && config.Key == "" {
		options = append(options, grpc.WithInsecure())
	} else {
		secure, err := tlsConfig(config)
		if err != nil {
			return nil, err
		}
		options = append(options, grpc.WithTransportCredentials(credentials.NewTLS(secure)))
	}
	return grpc.Dial("passthrough:///"+config.Address, options...)
}

func tlsConfig(config Config) (*tls.Config, error) {
	if (config.Cert == "") != (config.Key == "") {
		return nil, errors.New("a client certificate needs both CREWLINE_TLS_CERT and CREWLINE_TLS_KEY")
	}
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if config.CA != "" {
		authorities, err := readPEM(config.CA)
		if err != nil {
			return nil, err
		}
		secure.RootCAs = x509.NewCertPool()
		if !secure.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", config.CA)
		}
	}
	if config.Cert != "" {
		chain, err := readPEM(config.Cert)
		if err != nil {
			return nil, err
		}
		key, err := readPEM(config.Key)
		if err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(chain, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", config.Cert, config.Key, err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	return secure, nil
}

func readPEM(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	return bytes.TrimPrefix(content, []byte("\ufeff")), err
}

type bearer string

func (token bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(token)}, nil
}

// RequireTransportSecurity is false because dial allows a plain link on loopback, and only there.
func (bearer) RequireTransportSecurity() bool { return false }
