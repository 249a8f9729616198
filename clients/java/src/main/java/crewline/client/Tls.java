package crewline.client;

import io.netty.buffer.ByteBufAllocator;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslProvider;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSessionContext;

/** The JDK's TLS, asking for HTTP/2 by itself. Netty would do the asking, but Debian builds it without that part. */
final class Tls extends SslContext {
  private final SslContext jdk;

  Tls(Config config) {
    SslContextBuilder builder =
        SslContextBuilder.forClient().sslProvider(SslProvider.JDK).protocols("TLSv1.3", "TLSv1.2");
    try {
      if (config.ca() != null) {
        builder.trustManager(config.ca().toFile());
      }
      if (config.cert() != null) {
        if (!Files.readString(config.key()).contains("BEGIN PRIVATE KEY")) {
          throw new IllegalArgumentException(
              config.key() + " is not an unencrypted PKCS #8 key; convert it with `openssl pkcs8 -topk8 -nocrypt`");
        }
        builder.keyManager(config.cert().toFile(), config.key().toFile());
      }
      jdk = builder.build();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  @Override
  public SSLEngine newEngine(ByteBufAllocator allocator, String host, int port) {
    SSLEngine engine = jdk.newEngine(allocator, host, port);
    SSLParameters parameters = engine.getSSLParameters();
    parameters.setApplicationProtocols(new String[] {"h2"});
    engine.setSSLParameters(parameters);
    return engine;
  }

  @Override
  public SSLEngine newEngine(ByteBufAllocator allocator) {
    return newEngine(allocator, null, -1);
  }

  /** Netty reports null as the protocol of an engine that it did not wrap. */
  @Override
  @SuppressWarnings("deprecation")
  public io.netty.handler.ssl.ApplicationProtocolNegotiator applicationProtocolNegotiator() {
    return () -> Arrays.asList("h2", null);
  }

  @Override
  public boolean isClient() {
    return true;
  }

  @Override
  public List<String> cipherSuites() {
    return jdk.cipherSuites();
  }

  @Override
  public long sessionCacheSize() {
    return jdk.sessionCacheSize();
  }

  @Override
  public long sessionTimeout() {
    return jdk.sessionTimeout();
  }

  @Override
  public SSLSessionContext sessionContext() {
    return jdk.sessionContext();
  }
}
