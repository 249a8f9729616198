package crewline.client;

import java.nio.file.Path;
import java.time.Duration;

/**
 * Where the orchestrator is and how to get in. The link is TLS if a PEM file is given, and always beyond loopback.
 *
 * @param address host:port
 * @param ca the authorities to trust, or null for the public ones
 * @param cert the client certificate, or null
 * @param key its PKCS #8 key, or null
 * @param patience how long to keep trying while the orchestrator is away
 * @param timeout the deadline of each call but {@code watch}
 */
public record Config(String address, String token, Path ca, Path cert, Path key, Duration patience, Duration timeout) {
  public Config(String address, String token) {
    this(address, token, null, null, null, Duration.ofSeconds(20), Duration.ofSeconds(300));
  }

  /** Reads CREWLINE_ADDRESS, CREWLINE_TOKEN and CREWLINE_TLS_CA, _CERT and _KEY. */
  public static Config fromEnv() {
    return new Config(variable("CREWLINE_ADDRESS"), variable("CREWLINE_TOKEN"))
        .withTls(path("CREWLINE_TLS_CA"), path("CREWLINE_TLS_CERT"), path("CREWLINE_TLS_KEY"));
  }

  public Config withTls(Path ca, Path cert, Path key) {
    return new Config(address, token, ca, cert, key, patience, timeout);
  }

  public Config withPatience(Duration patience) {
    return new Config(address, token, ca, cert, key, patience, timeout);
  }

  public Config withTimeout(Duration timeout) {
    return new Config(address, token, ca, cert, key, patience, timeout);
  }

  /** Leaves out the token. */
  @Override
  public String toString() {
    return "Config[" + address + "]";
  }

  private static String variable(String name) {
    return System.getenv().getOrDefault(name, "");
  }

  private static Path path(String name) {
    return variable(name).isEmpty() ? null : Path.of(variable(name));
  }
}
