package depot;

import static com.kingsrook.qqq.backend.core.model.metadata.fields.QFieldType.DECIMAL;
import static com.kingsrook.qqq.backend.core.model.metadata.fields.QFieldType.INTEGER;
import static com.kingsrook.qqq.backend.core.model.metadata.fields.QFieldType.STRING;

import com.kingsrook.qqq.backend.core.actions.tables.InsertAction;
import com.kingsrook.qqq.backend.core.context.QContext;
import com.kingsrook.qqq.backend.core.exceptions.QException;
import com.kingsrook.qqq.backend.core.model.actions.tables.insert.InsertInput;
import com.kingsrook.qqq.backend.core.model.data.QRecord;
import com.kingsrook.qqq.backend.core.model.metadata.QAuthenticationType;
import com.kingsrook.qqq.backend.core.model.metadata.QBackendMetaData;
import com.kingsrook.qqq.backend.core.model.metadata.QInstance;
import com.kingsrook.qqq.backend.core.model.metadata.authentication.QAuthenticationMetaData;
import com.kingsrook.qqq.backend.core.model.metadata.fields.QFieldMetaData;
import com.kingsrook.qqq.backend.core.model.metadata.layout.QAppMetaData;
import com.kingsrook.qqq.backend.core.model.metadata.permissions.PermissionLevel;
import com.kingsrook.qqq.backend.core.model.metadata.permissions.QPermissionRules;
import com.kingsrook.qqq.backend.core.model.metadata.possiblevalues.QPossibleValue;
import com.kingsrook.qqq.backend.core.model.metadata.possiblevalues.QPossibleValueSource;
import com.kingsrook.qqq.backend.core.model.metadata.possiblevalues.QPossibleValueSourceType;
import com.kingsrook.qqq.backend.core.model.metadata.tables.QTableMetaData;
import com.kingsrook.qqq.backend.core.model.session.QSession;
import com.kingsrook.qqq.backend.core.modules.authentication.QAuthenticationModuleDispatcher;
import com.kingsrook.qqq.backend.core.modules.backend.implementations.memory.MemoryBackendModule;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The application: two tables in memory, and one app that holds them and the processes. */
public final class Depot {
  public static QInstance open(Path people) throws QException {
    var instance = new QInstance();
    People.file = people;
    var type = QAuthenticationType.TABLE_BASED;
    QAuthenticationModuleDispatcher.registerModule(type.getName(), People.class.getName());
    instance.setAuthentication(new QAuthenticationMetaData().withName("people").withType(type));
    instance.setDefaultPermissionRules(
        QPermissionRules.defaultInstance().withLevel(PermissionLevel.READ_INSERT_EDIT_DELETE_PERMISSIONS));
    instance.addBackend(new QBackendMetaData().withName("memory").withBackendType(MemoryBackendModule.class));
    instance.addPossibleValueSource(new QPossibleValueSource()
        .withName("carrier")
        .withType(QPossibleValueSourceType.ENUM)
        .withIdType(INTEGER)
        .withEnumValues(List.of(new QPossibleValue<>(1, "Road"), new QPossibleValue<>(2, "Rail"))));

    var app = new QAppMetaData().withName("depot");
    for (var table : List.of(orders(), table("ledger"))) {
      instance.addTable(table);
      app.withChild(table);
    }
    Processes.define(instance, app);
    instance.addApp(app);

    QContext.init(instance, new QSession());
    seed();
    return instance;
  }

  private static QTableMetaData orders() {
    return table("order")
        .withField(new QFieldMetaData("status", STRING).withIsRequired(true))
        .withField(new QFieldMetaData("quantity", INTEGER))
        .withField(new QFieldMetaData("total", DECIMAL))
        .withField(new QFieldMetaData("note", STRING))
        // Ordinary columns, whose names QQQ also uses for control values.
        .withField(new QFieldMetaData("sourceTable", STRING))
        .withField(new QFieldMetaData("reportName", STRING))
        // QQQ serves this one. It is the policy that keeps it from the assistant.
        .withField(new QFieldMetaData("supplier", STRING))
        .withField(new QFieldMetaData("margin", STRING).withIsHidden(true));
  }

  private static QTableMetaData table(String name) {
    return new QTableMetaData()
        .withName(name)
        .withBackendName("memory")
        .withPrimaryKeyField("id")
        .withField(new QFieldMetaData("id", INTEGER).withIsEditable(false))
        .withField(new QFieldMetaData("name", STRING));
  }

  /** Twelve orders in each of four states. */
  private static void seed() throws QException {
    var orders = new ArrayList<QRecord>();
    for (var status : List.of("new", "packed", "held", "returned")) {
      for (int number = 1; number <= 12; number++) {
        orders.add(new QRecord()
            .withValue("name", "Order " + (orders.size() + 1))
            .withValue("status", status)
            .withValue("quantity", number)
            .withValue("total", new BigDecimal("19.90").multiply(new BigDecimal(number)))
            .withValue("note", "From the shop")
            .withValue("supplier", "unlisted-supplier")
            .withValue("margin", "hidden-margin"));
      }
    }
    new InsertAction().execute(new InsertInput("order").withRecords(orders));
    new InsertAction().execute(new InsertInput("ledger").withRecord(new QRecord().withValue("name", "March")));
  }
}
