package crewline.client;

import crewline.v1.AnswerQuestionRequest;
import crewline.v1.CancelRunRequest;
import crewline.v1.DownloadRequest;
import crewline.v1.Event;
import crewline.v1.GetRunRequest;
import crewline.v1.Job;
import crewline.v1.Json;
import crewline.v1.ListRunsRequest;
import crewline.v1.ListRunsResponse;
import crewline.v1.OrchestratorServiceGrpc;
import crewline.v1.OrchestratorServiceGrpc.OrchestratorServiceBlockingStub;
import crewline.v1.ResolveApprovalRequest;
import crewline.v1.Run;
import crewline.v1.RunView;
import crewline.v1.SignalRunRequest;
import crewline.v1.StartRunRequest;
import crewline.v1.State;
import crewline.v1.Step;
import crewline.v1.UndoRunRequest;
import crewline.v1.WatchRunRequest;
import crewline.v1.WatchRunResponse;
import crewline.v1.WorkspaceServiceGrpc;
import io.grpc.Channel;
import io.grpc.Context;
import io.grpc.Deadline;
import io.grpc.ManagedChannel;
import io.grpc.Status.Code;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Starts, follows and steers runs. It is thread-safe, and its methods block. A refusal, or an orchestrator that stays
 * away, is a {@link CrewlineException}. Interrupting the thread ends a call with a {@link CancellationException}.
 */
public final class Client implements AutoCloseable {
  private final Config config;
  private final ManagedChannel channel;

  /** Checks the configuration. The first call connects. */
  public Client(Config config) {
    this.config = config;
    this.channel = Connection.open(config);
  }

  /** Carries the token, so the generated stubs can make any other call on it. */
  public Channel channel() {
    return channel;
  }

  /** Ends the connection. Runs go on. */
  @Override
  public void close() {
    channel.shutdownNow();
  }

  /** A completed run's result, as JSON text with every digit. Throws {@link RunException} for any other run. */
  public static String resultOf(Run run) {
    if (run.getState() != State.STATE_COMPLETED) {
      throw new RunException(run);
    }
    return run.getResult().hasJson() ? run.getResult().getJson() : "null";
  }

  public Run start(Job job) {
    return start(job, "");
  }

  /** The same request id and job give the same run again. An empty id gets a random one. */
  public Run start(Job job, String requestId) {
    return start(job, Options.DEFAULT.withRequestId(requestId));
  }

  public Run start(Job job, Options options) {
    StartRunRequest request =
        StartRunRequest.newBuilder().setJob(job).setRequestId(options.idOrRandom()).setView(options.view()).build();
    return persist(patience -> runs().startRun(request).getRun());
  }

  public Run get(String runId) {
    return get(runId, RunView.RUN_VIEW_FULL);
  }

  public Run get(String runId, RunView view) {
    GetRunRequest request = GetRunRequest.newBuilder().setRunId(runId).setView(view).build();
    return persist(patience -> runs().getRun(request).getRun());
  }

  /** The runs that fit the filter, newest first and without their steps. Pages are fetched as it is read. */
  public Stream<Run> list(ListRunsRequest filter) {
    return Stream.iterate(
            page(filter, filter.getPageToken()),
            Objects::nonNull,
            last -> last.getNextPageToken().isEmpty() ? null : page(filter, last.getNextPageToken()))
        .flatMap(page -> page.getRunsList().stream());
  }

  private ListRunsResponse page(ListRunsRequest filter, String token) {
    return persist(patience -> runs().listRuns(filter.toBuilder().setPageToken(token).build()));
  }

  /**
   * Passes on each event once and in order, across restarts. It returns only when the run has ended or, with
   * {@code until_paused}, is paused. What the handler throws ends it, and is thrown as it is.
   *
   * @return the last sequence handled, from which to watch again
   */
  public long watch(WatchRunRequest from, Consumer<Event> handler) {
    WatchRunRequest.Builder request = from.toBuilder();
    RuntimeException thrown = persist(patience -> follow(request, handler, patience));
    if (thrown != null) {
      throw thrown;
    }
    return request.getAfterSequence();
  }

  /** Approves or rejects the question in the step's {@code approval}. Refused if the step has since asked again. */
  public Run answer(String runId, Step step, boolean approved, String comment) {
    return answer(runId, step, approved, comment, Options.DEFAULT);
  }

  public Run answer(String runId, Step step, boolean approved, String comment, Options options) {
    if (step.getApproval().isEmpty()) {
      throw new IllegalArgumentException("the step asks nothing; pass one whose approval is set");
    }
    ResolveApprovalRequest request =
        ResolveApprovalRequest.newBuilder()
            .setRunId(runId)
            .setStepId(step.getId())
            .setQuestion(step.getApproval())
            .setApprovalId(step.getWait().getId())
            .setApproved(approved)
            .setComment(comment)
            .setRequestId(options.idOrRandom())
            .setView(options.view())
            .build();
    return persist(patience -> runs().resolveApproval(request).getRun());
  }

  /** Gives JSON text to a step whose wait is of the kind "answer". Refused if the step has since asked again. */
  public Run answerQuestion(String runId, Step step, String json) {
    return answerQuestion(runId, step, json, Options.DEFAULT);
  }

  public Run answerQuestion(String runId, Step step, String json, Options options) {
    if (!step.getWait().getKind().equals("answer")) {
      throw new IllegalArgumentException("the step asks for no value; pass one whose wait is of the kind answer");
    }
    AnswerQuestionRequest request =
        AnswerQuestionRequest.newBuilder()
            .setRunId(runId)
            .setStepId(step.getId())
            .setQuestionId(step.getWait().getId())
            .setValue(Json.newBuilder().setJson(json))
            .setRequestId(options.idOrRandom())
            .setView(options.view())
            .build();
    return persist(patience -> runs().answerQuestion(request).getRun());
  }

  /** Gives a run a signal, with JSON text as its value. It is kept until a step waits for it. */
  public Run signal(String runId, String name, String json) {
    return signal(runId, name, json, Options.DEFAULT);
  }

  public Run signal(String runId, String name, String json, Options options) {
    return signal(SignalRunRequest.newBuilder().setRunId(runId), name, json, options);
  }

  /** Likewise, for the one open run that has all the labels. */
  public Run signal(Map<String, String> labels, String name, String json) {
    return signal(labels, name, json, Options.DEFAULT);
  }

  public Run signal(Map<String, String> labels, String name, String json, Options options) {
    return signal(SignalRunRequest.newBuilder().putAllLabels(labels), name, json, options);
  }

  private Run signal(SignalRunRequest.Builder to, String name, String json, Options options) {
    SignalRunRequest request =
        to.setName(name)
            .setValue(Json.newBuilder().setJson(json))
            .setRequestId(options.idOrRandom())
            .setView(options.view())
            .build();
    return persist(patience -> runs().signalRun(request).getRun());
  }

  /** Stops a run, which may still be undoing its steps when this returns. */
  public Run cancel(String runId) {
    return cancel(runId, Options.DEFAULT);
  }

  public Run cancel(String runId, Options options) {
    CancelRunRequest request =
        CancelRunRequest.newBuilder().setRunId(runId).setRequestId(options.idOrRandom()).setView(options.view()).build();
    return persist(patience -> runs().cancelRun(request).getRun());
  }

  /** Tries again the undos in a failed or cancelled run's {@code owed_undos}. Watch it until it has ended again. */
  public Run undo(String runId) {
    return undo(runId, Options.DEFAULT);
  }

  public Run undo(String runId, Options options) {
    UndoRunRequest request =
        UndoRunRequest.newBuilder().setRunId(runId).setRequestId(options.idOrRandom()).setView(options.view()).build();
    return persist(patience -> runs().undoRun(request).getRun());
  }

  /** Writes a snapshot into a new or empty folder. A download that fails leaves the folder empty. */
  public void download(String snapshotId, Path folder) {
    DownloadRequest request = DownloadRequest.newBuilder().setSnapshotId(snapshotId).build();
    persist(
        patience -> {
          try {
            Download.save(
                WorkspaceServiceGrpc.newBlockingStub(channel).withDeadline(deadline()).download(request), folder);
            return null;
          } catch (IOException error) {
            throw new UncheckedIOException(error);
          }
        });
  }

  /** Returns what the handler threw, if anything, so that a failed call of its own is not taken for a cut stream. */
  private RuntimeException follow(WatchRunRequest.Builder request, Consumer<Event> handler, Patience patience) {
    // A quiet stream shows no sign of having connected, so a small call goes first.
    runs().listRuns(ListRunsRequest.newBuilder().setPageSize(1).build());
    Deadline settled = Deadline.after(1, TimeUnit.SECONDS);
    try {
      Iterator<WatchRunResponse> replies = OrchestratorServiceGrpc.newBlockingStub(channel).watchRun(request.build());
      while (replies.hasNext()) {
        Event event = replies.next().getEvent();
        patience.end = null;
        request.setAfterSequence(event.getSequence());
        try {
          handler.accept(event);
        } catch (RuntimeException thrown) {
          return thrown;
        }
      }
      return null;
    } finally {
      if (settled.isExpired()) {
        patience.end = null;
      }
    }
  }

  /** When to give up on an orchestrator that is away; null until it is. */
  private static final class Patience {
    Deadline end;
  }

  private <T> T persist(Function<Patience, T> work) {
    Patience patience = new Patience();
    while (true) {
      // Cancelling the context ends a stream that was not read to its end.
      Context.CancellableContext attempt = Context.current().withCancellation();
      Context outer = attempt.attach();
      try {
        return work.apply(patience);
      } catch (StatusRuntimeException failure) {
        if (Thread.currentThread().isInterrupted() || outer.isCancelled() || channel.isShutdown()) {
          throw new CancellationException("the call was interrupted, or the client closed");
        }
        if (patience.end == null) {
          patience.end = Deadline.after(config.patience().toMillis(), TimeUnit.MILLISECONDS);
        }
        CrewlineException refusal = CrewlineException.of(failure);
        if (refusal.status() != Code.UNAVAILABLE || patience.end.isExpired()) {
          throw refusal;
        }
      } finally {
        attempt.detachAndCancel(outer, null);
      }
      // gRPC's own backoff grows to two minutes, and cannot be configured.
      channel.resetConnectBackoff();
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(200));
    }
  }

  private OrchestratorServiceBlockingStub runs() {
    return OrchestratorServiceGrpc.newBlockingStub(channel).withDeadline(deadline());
  }

  private Deadline deadline() {
    return Deadline.after(config.timeout().toMillis(), TimeUnit.MILLISECONDS);
  }
}
