import fedmine.*;
import java.util.List;
import java.util.Locale;
import javax.xml.ws.BindingProvider;

/** Pages through rules and catches a typed fault, over both SOAP versions. Arguments: user, password, URL. */
public class ShopClient {
    static void print(Result page) {
        for (Rule rule : page.getRule()) {
            System.out.printf(Locale.ROOT, "%s %s %s %.1f%n", rule.getAntecedent(),
                rule.getConsequent(), rule.getConfidence(), rule.getMeasure().get(0).getValue());
        }
    }

    public static void main(String[] arguments) throws Exception {
        FedmineService service = new FedmineService(new java.net.URL(arguments[2] + "?wsdl"));
        for (Fedmine port : List.of(service.getFedmineSoap11(), service.getFedmineSoap12())) {
            var context = ((BindingProvider) port).getRequestContext();
            context.put(BindingProvider.USERNAME_PROPERTY, arguments[0]);
            context.put(BindingProvider.PASSWORD_PROPERTY, arguments[1]);

            MineRules question = new MineRules();
            question.setMinCount(5);
            question.getMeasure().add("conviction");
            question.setPageSize(1);
            Result page = port.mineRules(question).getResult();
            print(page);
            GetPage next = new GetPage();
            next.setToken(page.getNextPage());
            print(port.getPage(next).getResult());

            question.setDataset("other");
            try {
                port.mineRules(question);
            } catch (ServiceFault fault) {
                System.out.println(fault.getFaultInfo().getCode());
            }
        }
    }
}
