package crewline.client;

import crewline.v1.Run;

/** A run that has not completed. {@code run().getError()} has the code, details and suggested fix. */
public final class RunException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final Run run;

  RunException(Run run) {
    super(run.hasError() ? run.getError().getMessage() : "the run is " + run.getState());
    this.run = run;
  }

  public Run run() {
    return run;
  }
}
