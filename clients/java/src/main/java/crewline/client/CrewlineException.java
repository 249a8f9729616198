package crewline.client;

import com.google.protobuf.Any;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.UnknownFieldSet;
import com.google.rpc.BadRequest;
import io.grpc.Status.Code;
import io.grpc.StatusRuntimeException;
import io.grpc.protobuf.StatusProto;
import java.util.List;
import java.util.Set;

/** A call that was refused or got no answer. */
public final class CrewlineException extends RuntimeException {
  private static final long serialVersionUID = 1;
  // gRPC words a link that breaks in mid-call in several ways.
  private static final Set<Code> BROKEN = Set.of(Code.CANCELLED, Code.INTERNAL, Code.UNKNOWN);

  private final Code status;
  private final String reason;
  private final String suggestedFix;
  private BadRequest fields = BadRequest.getDefaultInstance();

  CrewlineException(Code status, String reason, String message, String suggestedFix) {
    super(message);
    this.status = status;
    this.reason = reason;
    this.suggestedFix = suggestedFix;
  }

  public Code status() {
    return status;
  }

  /** A stable code, such as PARAMETER_INVALID; empty if the status is gRPC's own. */
  public String reason() {
    return reason;
  }

  public String suggestedFix() {
    return suggestedFix;
  }

  public List<BadRequest.FieldViolation> violations() {
    return fields.getFieldViolationsList();
  }

  static CrewlineException of(StatusRuntimeException failure) {
    com.google.rpc.Status answer = StatusProto.fromStatusAndTrailers(failure.getStatus(), failure.getTrailers());
    String reason = "";
    String fix = "";
    BadRequest fields = BadRequest.getDefaultInstance();
    try {
      for (Any detail : answer.getDetailsList()) {
        if (detail.getTypeUrl().endsWith("/google.rpc.ErrorInfo")) {
          // Read by field number, because Debian's proto-google-common-protos is older than this message.
          UnknownFieldSet info = UnknownFieldSet.parseFrom(detail.getValue());
          reason = text(info, 1);
          for (ByteString entry : info.getField(3).getLengthDelimitedList()) {
            UnknownFieldSet pair = UnknownFieldSet.parseFrom(entry);
            fix = text(pair, 1).equals("suggested_fix") ? text(pair, 2) : fix;
          }
        } else if (detail.is(BadRequest.class)) {
          fields = detail.unpack(BadRequest.class);
        }
      }
    } catch (InvalidProtocolBufferException unreadable) {
      failure.addSuppressed(unreadable);
    }
    Code code = failure.getStatus().getCode();
    CrewlineException refusal =
        new CrewlineException(
            reason.isEmpty() && BROKEN.contains(code) ? Code.UNAVAILABLE : code,
            reason,
            answer.getMessage() + (failure.getCause() == null ? "" : ": " + failure.getCause().getMessage()),
            fix);
    refusal.fields = fields;
    refusal.initCause(failure);
    return refusal;
  }

  private static String text(UnknownFieldSet message, int field) {
    return ByteString.copyFrom(message.getField(field).getLengthDelimitedList()).toStringUtf8();
  }
}
