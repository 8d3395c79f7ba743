import fedmine.Fedmine;
import fedmine.FedmineService;
import fedmine.GetPage;
import fedmine.MineRules;
import fedmine.Result;
import fedmine.ServiceFault;
import java.math.BigDecimal;
import java.net.URL;
import javax.xml.ws.BindingProvider;

/**
 * Prints a dataset's rules, a page at a time. It needs JAX-WS, and the classes that wsimport makes.
 *
 * <p>Usage: FEDMINE_PASSWORD=... java Rules URL USER DATASET
 */
public class Rules {
    public static void main(String[] arguments) throws Exception {
        Fedmine service = new FedmineService(new URL(arguments[0] + "?wsdl")).getFedmineSoap11();
        var context = ((BindingProvider) service).getRequestContext();
        context.put(BindingProvider.USERNAME_PROPERTY, arguments[1]);
        context.put(BindingProvider.PASSWORD_PROPERTY, System.getenv("FEDMINE_PASSWORD"));

        MineRules question = new MineRules();
        question.setDataset(arguments[2]);
        question.setMinSupport(new BigDecimal("0.02"));
        question.setMinConfidence(new BigDecimal("0.6"));
        question.setPageSize(20);
        try {
            Result page = service.mineRules(question).getResult();
            while (true) {
                for (var rule : page.getRule()) {
                    System.out.println(String.join(", ", rule.getAntecedent()) + " => "
                        + String.join(", ", rule.getConsequent()) + " (" + rule.getCount() + ")");
                }
                if (page.getNextPage() == null) {
                    break;
                }
                GetPage next = new GetPage();
                next.setToken(page.getNextPage());
                page = service.getPage(next).getResult();
            }
        } catch (ServiceFault fault) {
            System.err.println(fault.getFaultInfo().getCode() + ": " + fault.getMessage());
            System.exit(1);
        }
    }
}
