package crewline.client;

import crewline.v1.RunView;
import java.util.UUID;

/**
 * The options of a command.
 *
 * @param requestId with the same id, a command is applied once. An empty one stands for a random one
 * @param view how much of the run is returned
 */
public record Options(String requestId, RunView view) {
  public static final Options DEFAULT = new Options("", RunView.RUN_VIEW_FULL);

  public Options withRequestId(String requestId) {
    return new Options(requestId, view);
  }

  public Options withView(RunView view) {
    return new Options(requestId, view);
  }

  String idOrRandom() {
    return requestId.isEmpty() ? UUID.randomUUID().toString() : requestId;
  }
}
