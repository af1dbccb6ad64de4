package depot;

import com.kingsrook.qqq.backend.core.actions.async.AsyncJobManager;
import com.kingsrook.qqq.backend.core.actions.async.JobGoingAsyncException;
import com.kingsrook.qqq.backend.core.actions.permissions.PermissionsHelper;
import com.kingsrook.qqq.backend.core.actions.processes.RunProcessAction;
import com.kingsrook.qqq.backend.core.exceptions.QException;
import com.kingsrook.qqq.backend.core.model.actions.processes.RunProcessInput;
import com.kingsrook.qqq.backend.core.utils.ExceptionUtils;
import java.io.Serializable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import org.json.JSONObject;

/** The routes of a run, over QQQ's own process engine. */
final class Runs {
  /** Begins a run, or resumes the run {@code id} after {@code screen}. */
  static Object advance(String process, String id, String screen, Map<String, String> form) throws QException {
    var run = Objects.requireNonNullElse(id, UUID.randomUUID().toString());
    var input = new RunProcessInput();
    PermissionsHelper.checkProcessPermissionThrowing(input, process);
    input.setProcessName(process);
    input.setProcessUUID(run);
    input.setStartAfterStep(screen);
    input.setFrontendStepBehavior(RunProcessInput.FrontendStepBehavior.BREAK);
    new JSONObject(form.get("values")).toMap().forEach((name, value) -> input.addValue(name, (Serializable) value));
    try {
      new AsyncJobManager().startJob(Long.parseLong(form.get("stepTimeoutMillis")), TimeUnit.MILLISECONDS, progress -> {
        input.setAsyncJobCallback(progress);
        return new RunProcessAction().execute(input);
      });
      return complete(run);
    } catch (JobGoingAsyncException background) {
      return reply(run, "JOB_STARTED", "jobUUID", background.getJobUUID());
    } catch (QException error) {
      return failed(run, error);
    }
  }

  static Object status(String run, String job) {
    var status = new AsyncJobManager().getJobStatus(job).orElse(null);
    if (status == null) {
      return reply(run, "ERROR", "error", "No such job.");
    }
    return switch (status.getState()) {
      case COMPLETE -> complete(run);
      case ERROR -> failed(run, status.getCaughtException());
      default -> reply(run, "RUNNING", "message", status.getMessage());
    };
  }

  static Object records(String run) {
    var all = Objects.requireNonNullElse(RunProcessAction.getState(run).orElseThrow().getRecords(), List.of());
    return Map.of("records", all.stream().limit(20).toList(), "totalRecords", all.size());
  }

  private static Object complete(String run) {
    var state = RunProcessAction.getState(run).orElseThrow();
    var reply = reply(run, "COMPLETE", "values", state.getValues());
    reply.put("nextStep", state.getNextStepName().orElse(null));
    reply.put("processMetaDataAdjustment", state.getProcessMetaDataAdjustment());
    return reply;
  }

  private static Object failed(String run, Exception error) {
    return reply(run, "ERROR", "error", ExceptionUtils.getRootException(error).getMessage());
  }

  private static Map<String, Object> reply(String run, String type, String key, Object value) {
    var reply = new HashMap<String, Object>(Map.of("processUUID", run, "type", type));
    reply.put(key, value);
    return reply;
  }
}
