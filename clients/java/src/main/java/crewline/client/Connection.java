package crewline.client;

import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.stub.MetadataUtils;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Opens the channel that a Config describes. */
final class Connection {
  private static final Pattern ADDRESS = Pattern.compile("(\\[[0-9a-fA-F:.]+]|[\\w.-]+):\\d{1,5}");
  private static final Pattern LOOPBACK = Pattern.compile("localhost|\\[::1]|127(\\.(25[0-5]|2[0-4]\\d|1?\\d?\\d)){3}");

  private Connection() {}

  static ManagedChannel open(Config config) {
    Matcher address = ADDRESS.matcher(config.address());
    if (!address.matches()) {
      throw new IllegalArgumentException(
          "\"" + config.address() + "\" is not an address; set CREWLINE_ADDRESS to host:port");
    }
    String token = config.token().strip();
    if (!token.matches("[!-~]+")) {
      throw new IllegalArgumentException(
          "the token is missing or malformed; set CREWLINE_TOKEN to what `crewline token` prints");
    }
    if ((config.cert() == null) != (config.key() == null)) {
      throw new IllegalArgumentException("a client certificate needs both CREWLINE_TLS_CERT and CREWLINE_TLS_KEY");
    }
    Metadata headers = new Metadata();
    headers.put(Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER), "Bearer " + token);
    boolean loopback = LOOPBACK.matcher(address.group(1)).matches();
    boolean plain = loopback && config.ca() == null && config.cert() == null;
    NettyChannelBuilder builder =
        NettyChannelBuilder.forTarget("dns:///" + config.address())
            .intercept(MetadataUtils.newAttachHeadersInterceptor(headers))
            // A run carries the results of all its steps, each of up to 16 MiB.
            .maxInboundMessageSize(Integer.MAX_VALUE)
            .keepAliveTime(20, TimeUnit.SECONDS)
            .keepAliveTimeout(20, TimeUnit.SECONDS);
    if (loopback) {
      builder.proxyDetector(target -> null);
    }
    return (plain ? builder.usePlaintext() : builder.sslContext(new Tls(config))).build();
  }
}
