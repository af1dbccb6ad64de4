package depot;

import static com.kingsrook.qqq.backend.core.model.metadata.processes.QComponentType.EDIT_FORM;
import static com.kingsrook.qqq.backend.core.model.metadata.processes.QComponentType.HELP_TEXT;
import static com.kingsrook.qqq.backend.core.model.metadata.processes.QComponentType.PROCESS_SUMMARY_RESULTS;
import static com.kingsrook.qqq.backend.core.model.metadata.processes.QComponentType.RECORD_LIST;
import static com.kingsrook.qqq.backend.core.model.metadata.processes.QComponentType.VIEW_FORM;

import com.kingsrook.qqq.backend.core.actions.processes.BackendStep;
import com.kingsrook.qqq.backend.core.actions.tables.QueryAction;
import com.kingsrook.qqq.backend.core.actions.tables.UpdateAction;
import com.kingsrook.qqq.backend.core.exceptions.QException;
import com.kingsrook.qqq.backend.core.exceptions.QUserFacingException;
import com.kingsrook.qqq.backend.core.model.actions.processes.ProcessSummaryLine;
import com.kingsrook.qqq.backend.core.model.actions.processes.RunBackendStepInput;
import com.kingsrook.qqq.backend.core.model.actions.processes.RunBackendStepOutput;
import com.kingsrook.qqq.backend.core.model.actions.processes.Status;
import com.kingsrook.qqq.backend.core.model.actions.tables.query.QCriteriaOperator;
import com.kingsrook.qqq.backend.core.model.actions.tables.query.QFilterCriteria;
import com.kingsrook.qqq.backend.core.model.actions.tables.query.QQueryFilter;
import com.kingsrook.qqq.backend.core.model.actions.tables.update.UpdateInput;
import com.kingsrook.qqq.backend.core.model.data.QRecord;
import com.kingsrook.qqq.backend.core.model.metadata.QInstance;
import com.kingsrook.qqq.backend.core.model.metadata.code.QCodeReference;
import com.kingsrook.qqq.backend.core.model.metadata.fields.QFieldMetaData;
import com.kingsrook.qqq.backend.core.model.metadata.fields.QFieldType;
import com.kingsrook.qqq.backend.core.model.metadata.layout.QAppMetaData;
import com.kingsrook.qqq.backend.core.model.metadata.processes.QBackendStepMetaData;
import com.kingsrook.qqq.backend.core.model.metadata.processes.QComponentType;
import com.kingsrook.qqq.backend.core.model.metadata.processes.QFrontendComponentMetaData;
import com.kingsrook.qqq.backend.core.model.metadata.processes.QFrontendStepMetaData;
import com.kingsrook.qqq.backend.core.model.metadata.processes.QProcessMetaData;
import com.kingsrook.qqq.backend.core.utils.SleepUtils;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Two processes that an assistant can run, and one for each reason why it could not. */
public final class Processes {
  static void define(QInstance instance, QAppMetaData app) {
    var upload = new QFieldMetaData("sheet", QFieldType.BLOB);
    var destination = new QFieldMetaData("destinationTable", QFieldType.STRING).withIsRequired(true);
    var inApp = List.of(
        shipOrders(),
        simple("recountStock", help("Counting takes a while."), Recount.class),
        idle("resetPasswords"),
        idle("rebuildIndex"),
        idle("tidyOrders").withIsHidden(true),
        idle("closeLedger").withTableName("ledger"),
        simple("importOrders", screen("upload", EDIT_FORM).withFormField(upload), Idle.class),
        idle("archiveOrders"),
        simple("copyOrders", screen("where", EDIT_FORM).withFormField(destination), Idle.class));
    for (var process : inApp) {
      instance.addProcess(process);
      app.withChild(process);
    }
    instance.addProcess(idle("forgottenTool"));
  }

  private static QProcessMetaData shipOrders() {
    var carrier = new QFieldMetaData("carrier", QFieldType.INTEGER).withPossibleValueSourceName("carrier");
    return new QProcessMetaData()
        .withName("shipOrders")
        .withTableName("order")
        .withStep(screen("carrierChoice", EDIT_FORM).withFormField(carrier.withIsRequired(true)))
        .withStep(backend("makeQuote", Quote.class))
        .withStep(screen("quote", VIEW_FORM, EDIT_FORM, RECORD_LIST)
            .withViewField(new QFieldMetaData("fee", QFieldType.DECIMAL))
            .withFormField(new QFieldMetaData("insured", QFieldType.BOOLEAN).withDefaultValue(false))
            .withRecordListField(new QFieldMetaData("name", QFieldType.STRING))
            .withRecordListField(new QFieldMetaData("supplier", QFieldType.STRING)))
        .withStep(backend("ship", Ship.class))
        .withStep(screen("result", PROCESS_SUMMARY_RESULTS));
  }

  public static final class Quote implements BackendStep {
    @Override
    public void run(RunBackendStepInput input, RunBackendStepOutput output) throws QException {
      var ids = List.of(input.getValueString("recordIds").split(","));
      var orders = QueryAction.execute("order", new QQueryFilter(new QFilterCriteria("id", QCriteriaOperator.IN, ids)));
      output.setRecords(orders);
      output.addValue("fee", new BigDecimal("4.25").multiply(new BigDecimal(orders.size())));
    }
  }

  public static final class Ship implements BackendStep {
    @Override
    public void run(RunBackendStepInput input, RunBackendStepOutput output) throws QException {
      if (input.getRecords().stream().anyMatch(order -> "held".equals(order.getValue("status")))) {
        throw new QUserFacingException("An order that is held cannot be shipped.");
      }
      var status = input.getValuePrimitiveBoolean("insured") ? "shipped, insured" : "shipped";
      var changes = input.getRecords().stream()
          .map(order -> new QRecord().withValue("id", order.getValue("id")).withValue("status", status))
          .toList();
      new UpdateAction().execute(new UpdateInput("order").withRecords(changes));
      summarise(output, changes.size(), "orders were shipped.");
    }
  }

  public static final class Recount implements BackendStep {
    @Override
    public void run(RunBackendStepInput input, RunBackendStepOutput output) throws QException {
      input.getAsyncJobCallback().updateStatus("Counting");
      SleepUtils.sleep(25, TimeUnit.SECONDS);
      summarise(output, QueryAction.execute("order", new QQueryFilter()).size(), "orders were counted.");
    }
  }

  /** The work of a process that is here only to be kept from the assistant. */
  public static final class Idle implements BackendStep {
    @Override
    public void run(RunBackendStepInput input, RunBackendStepOutput output) {
      summarise(output, 0, "records were changed.");
    }
  }

  private static void summarise(RunBackendStepOutput output, int count, String message) {
    output.addValue("processResults", new ArrayList<>(List.of(new ProcessSummaryLine(Status.OK, count, message))));
  }

  private static QProcessMetaData idle(String name) {
    return simple(name, help("This changes nothing."), Idle.class);
  }

  private static QProcessMetaData simple(String name, QFrontendStepMetaData opening, Class<? extends BackendStep> work) {
    return new QProcessMetaData()
        .withName(name)
        .withStep(opening)
        .withStep(backend("work", work))
        .withStep(screen("result", PROCESS_SUMMARY_RESULTS));
  }

  private static QBackendStepMetaData backend(String name, Class<? extends BackendStep> code) {
    return new QBackendStepMetaData().withName(name).withCode(new QCodeReference(code));
  }

  private static QFrontendStepMetaData help(String text) {
    return screen("intro").withComponent(new QFrontendComponentMetaData().withType(HELP_TEXT).withValue("text", text));
  }

  private static QFrontendStepMetaData screen(String name, QComponentType... components) {
    var screen = new QFrontendStepMetaData().withName(name);
    for (var type : components) {
      screen.withComponent(new QFrontendComponentMetaData().withType(type));
    }
    return screen;
  }
}
