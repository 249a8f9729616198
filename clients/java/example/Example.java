import static java.nio.charset.StandardCharsets.UTF_8;

import crewline.client.Client;
import crewline.client.Config;
import crewline.client.CrewlineException;
import crewline.client.Options;
import crewline.client.RunException;
import crewline.v1.Job;
import crewline.v1.Json;
import crewline.v1.ListRunsRequest;
import crewline.v1.Run;
import crewline.v1.RunView;
import crewline.v1.SkillError;
import crewline.v1.State;
import crewline.v1.Step;
import crewline.v1.WatchRunRequest;
import java.io.IOException;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Map;
import java.util.Scanner;

/**
 * Runs a workflow or a skill, prints its events, asks its questions, and saves its files. It also sends a signal, and
 * lists the runs that have a label.
 */
public final class Example {
  private static final PrintStream OUT = new PrintStream(System.out, true, UTF_8);
  private static final PrintStream ERR = new PrintStream(System.err, true, UTF_8);
  private static final Scanner KEYBOARD = new Scanner(System.in, UTF_8);

  public static void main(String[] args) {
    if (args.length < 2) {
      ERR.println("usage: Example WORKFLOW|AGENT/SKILL PARAMETERS.json [FOLDER [REQUEST_ID [KEY=VALUE]]]");
      ERR.println("       Example --signal RUN|KEY=VALUE NAME JSON");
      ERR.println("       Example --list KEY=VALUE");
      System.exit(2);
    }
    Config config = Config.fromEnv();
    if (System.getenv("PATIENCE_SECONDS") != null) {
      config = config.withPatience(Duration.ofSeconds(Long.parseLong(System.getenv("PATIENCE_SECONDS"))));
    }
    try (Client client = new Client(config)) {
      String[] padded = new String[5];
      Arrays.setAll(padded, index -> index < args.length ? args[index] : "");
      execute(client, padded);
      return;
    } catch (CrewlineException refusal) {
      ERR.printf("status %s %s: %s%n", refusal.status().value(), refusal.reason(), quote(refusal.getMessage()));
      refusal.violations().forEach(x -> ERR.printf("field %s: %s%n", quote(x.getField()), quote(x.getDescription())));
      ERR.println("fix " + quote(refusal.suggestedFix()));
    } catch (RunException failure) {
      SkillError cause = failure.run().getError();
      ERR.printf("%s %s: %s%n", failure.run().getState(), cause.getCode(), quote(failure.getMessage()));
      ERR.println("fix " + quote(cause.getSuggestedFix()));
    } catch (IOException | UncheckedIOException | IllegalArgumentException error) {
      ERR.println(error);
    }
    System.exit(1);
  }

  private static void execute(Client client, String[] args) throws IOException {
    Map<String, String> labels = label(args[1]);
    switch (args[0]) {
      case "--signal" -> {
        Run run = labels.isEmpty() ? client.signal(args[1], args[2], args[3]) : client.signal(labels, args[2], args[3]);
        OUT.println("run " + run.getRunId());
      }
      case "--list" ->
          client
              .list(ListRunsRequest.newBuilder().putAllLabels(labels).build())
              .forEach(run -> OUT.println("run " + run.getRunId() + " " + run.getState()));
      default -> follow(client, args[0], Path.of(args[1]), args[2], args[3], label(args[4]));
    }
  }

  /** Reads KEY=VALUE. Other text gives no label. */
  private static Map<String, String> label(String text) {
    String[] parts = text.split("=", 2);
    return parts.length == 2 ? Map.of(parts[0], parts[1]) : Map.of();
  }

  private static void follow(
      Client client, String target, Path parameters, String folder, String requestId, Map<String, String> labels)
      throws IOException {
    String json = Files.readString(parameters).replaceFirst("^\uFEFF", "");
    Job.Builder job = Job.newBuilder().setParameters(Json.newBuilder().setJson(json)).putAllLabels(labels);
    Options options = new Options(requestId, RunView.RUN_VIEW_BASIC);
    Run run = client.start((target.contains("/") ? job.setSkill(target) : job.setWorkflow(target)).build(), options);
    OUT.println("run " + run.getRunId());

    WatchRunRequest.Builder watch = WatchRunRequest.newBuilder().setRunId(run.getRunId()).setUntilPaused(true);
    do {
      watch.setAfterSequence(
          client.watch(
              watch.build(), x -> OUT.printf("event %s %s %s%n", x.getSequence(), x.getType(), quote(x.getMessage()))));
      run = client.get(run.getRunId(), RunView.RUN_VIEW_STEPS);
    } while (ask(client, run));

    OUT.println("result " + Client.resultOf(run));
    if (!folder.isEmpty()) {
      client.download(run.getSnapshotId(), Path.of(folder));
    }
  }

  /** Puts a paused run's question or an owed undo to the user, and says whether the run has more to do. */
  private static boolean ask(Client client, Run run) {
    if (run.getOwedUndosCount() > 0) {
      OUT.println("owed " + quote(String.join(", ", run.getOwedUndosList())) + ": try the undo again? [y/n]");
      if (!(KEYBOARD.hasNextLine() && KEYBOARD.nextLine().equals("y"))) {
        return false;
      }
      client.undo(run.getRunId());
      return true;
    }
    for (Step step : run.getStepsList()) {
      if (run.getState() == State.STATE_PAUSED && step.getWait().getKind().equals("answer")) {
        OUT.println("question " + quote(step.getWait().getMessage()) + " [JSON]");
        String answer = KEYBOARD.hasNextLine() ? KEYBOARD.nextLine() : "";
        if (!answer.isEmpty()) {
          client.answerQuestion(run.getRunId(), step, answer);
        }
        return !answer.isEmpty();
      }
      if (run.getState() == State.STATE_PAUSED && !step.getApproval().isEmpty()) {
        OUT.println("question " + quote(step.getApproval()) + " [y/n/cancel]");
        String answer = KEYBOARD.hasNextLine() ? KEYBOARD.nextLine() : "";
        switch (answer) {
          case "y", "n" -> client.answer(run.getRunId(), step, answer.equals("y"), "");
          case "cancel" -> client.cancel(run.getRunId());
          default -> {
            return false;
          }
        }
        return true;
      }
    }
    return run.getState() == State.STATE_RUNNING || run.getState() == State.STATE_PENDING;
  }

  /** An agent's text must not steer the terminal. */
  private static String quote(String text) {
    return '"' + text.replaceAll("\\p{Cc}", " ") + '"';
  }
}
